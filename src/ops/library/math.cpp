#include "ops/library/elementwise.h"

namespace tsrun {
namespace {

using dtypes::floats;
using dtypes::numbers;

template <Scalar rounding>
Value to_whole(Value x) {
  return is_integer(x.dtype()) ? x : map(rounding, {x});
}

}  // namespace

void add_math_ops(Registry& ops) {
  ops.add(unary({"floor"}, "x, rounded down.", numbers, to_whole<Scalar::Floor>),
          {"floor([-1.5, 2.5])", "[-2.0, 2.0]"});
  ops.add(unary({"ceil"}, "x, rounded up.", numbers, to_whole<Scalar::Ceil>),
          {"ceil([-1.5, 2.5])", "[-1.0, 3.0]"});
  ops.add(unary({"round", "rint"}, "The nearest whole number. Halves go to the even one.", numbers,
                to_whole<Scalar::Round>),
          {"round([1.5, 2.5, 2.6])", "[2.0, 2.0, 3.0]"});
  ops.add(unary({"sqrt"}, "The square root.", floats, Scalar::Sqrt),
          {"sqrt([9.0, 2, -1])", "[3.0, 1.414, nan]"});
  ops.add(unary({"rsqrt"}, "1 / sqrt(x).", floats, [](Value x) { return 1 / sqrt(x); }),
          {"rsqrt([4.0, 100])", "[0.5, 0.1]"});
  ops.add(unary({"exp"}, "e ** x.", floats, Scalar::Exp), {"exp([0.0, 1])", "[1.0, 2.718]"});
  ops.add(unary({"expm1"}, "exp(x) - 1, accurate near 0.", floats, Scalar::Expm1),
          {"expm1(1e-10)", "1e-10"});
  ops.add(unary({"log"}, "The natural logarithm.", floats, Scalar::Log),
          {"log([1.0, 10, 0])", "[0.0, 2.303, -inf]"});
  ops.add(unary({"log1p"}, "log(1 + x), accurate near 0.", floats, Scalar::Log1p),
          {"log1p(1e-10)", "1e-10"});
  ops.add(unary({"sin"}, "The sine of an angle in radians.", floats, Scalar::Sin),
          {"sin(pi / 6)", "0.5"});
  ops.add(unary({"cos"}, "The cosine.", floats, Scalar::Cos), {"cos([0, pi])", "[1.0, -1.0]"});
  ops.add(unary({"tan"}, "The tangent.", floats, Scalar::Tan), {"tan(pi / 4)", "1.0"});
  ops.add(unary({"sec"}, "1 / cos(x).", floats, [](Value x) { return 1 / map(Scalar::Cos, {x}); }),
          {"sec(pi / 3)", "2.0"});
  ops.add(unary({"asin"}, "The inverse sine.", floats, Scalar::Asin), {"asin(1.0)", "1.571"});
  ops.add(unary({"acos"}, "The inverse cosine.", floats, Scalar::Acos),
          {"acos([1.0, -1])", "[0.0, 3.142]"});
  ops.add(unary({"atan"}, "The inverse tangent.", floats, Scalar::Atan), {"atan(1.0)", "0.7854"});
  ops.add({.name = "atan2",
           .doc = "The angle of the point (x, y), from -pi to pi.",
           .params = {params::tensor("y", floats), params::tensor("x", floats)},
           .lower =
               [](Call& call) {
                 return map(Scalar::Atan2, {call.tensor("y"), call.tensor("x")});
               }},
          {"atan2(1.0, [1, -1])", "[0.7854, 2.356]"});
  ops.add(unary({"sinh"}, "The hyperbolic sine.", floats, Scalar::Sinh),
          {"sinh([0.0, 1])", "[0.0, 1.175]"});
  ops.add(unary({"cosh"}, "The hyperbolic cosine.", floats, Scalar::Cosh),
          {"cosh([0.0, 1])", "[1.0, 1.543]"});
  ops.add(unary({"tanh"}, "The hyperbolic tangent.", floats, Scalar::Tanh),
          {"tanh([0.0, 1, 20])", "[0.0, 0.7616, 1.0]"});
  ops.add(unary({"asinh"}, "The inverse hyperbolic sine.", floats, Scalar::Asinh),
          {"asinh([0.0, 1])", "[0.0, 0.8814]"});
  ops.add(unary({"acosh"}, "The inverse hyperbolic cosine.", floats, Scalar::Acosh),
          {"acosh([1.0, 2])", "[0.0, 1.317]"});
  ops.add(unary({"atanh"}, "The inverse hyperbolic tangent.", floats, Scalar::Atanh),
          {"atanh([0.5, 1])", "[0.5493, inf]"});
  ops.add(unary({"erf"}, "The error function.", floats, Scalar::Erf),
          {"erf([0.0, 1])", "[0.0, 0.8427]"});
  ops.add(unary({"erfc"}, "1 - erf(x), accurate for large x.", floats, Scalar::Erfc),
          {"erfc([0.0, 5])", "[1.0, 1.537e-12]"});
}

}  // namespace tsrun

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
  ops.add(unary({"floor"}, "x, rounded down.", numbers, to_whole<Scalar::Floor>));
  ops.add(unary({"ceil"}, "x, rounded up.", numbers, to_whole<Scalar::Ceil>));
  ops.add(unary({"round", "rint"}, "The nearest whole number. Halves go to the even one.", numbers,
                to_whole<Scalar::Round>));
  ops.add(unary({"sqrt"}, "The square root.", floats, Scalar::Sqrt));
  ops.add(unary({"rsqrt"}, "1 / sqrt(x).", floats, [](Value x) { return 1 / sqrt(x); }));
  ops.add(unary({"exp"}, "e ** x.", floats, Scalar::Exp));
  ops.add(unary({"expm1"}, "exp(x) - 1, accurate near 0.", floats, Scalar::Expm1));
  ops.add(unary({"log"}, "The natural logarithm.", floats, Scalar::Log));
  ops.add(unary({"log1p"}, "log(1 + x), accurate near 0.", floats, Scalar::Log1p));
  ops.add(unary({"sin"}, "The sine of an angle in radians.", floats, Scalar::Sin));
  ops.add(unary({"cos"}, "The cosine.", floats, Scalar::Cos));
  ops.add(unary({"tan"}, "The tangent.", floats, Scalar::Tan));
  ops.add(unary({"sec"}, "1 / cos(x).", floats, [](Value x) { return 1 / map(Scalar::Cos, {x}); }));
  ops.add(unary({"asin"}, "The inverse sine.", floats, Scalar::Asin));
  ops.add(unary({"acos"}, "The inverse cosine.", floats, Scalar::Acos));
  ops.add(unary({"atan"}, "The inverse tangent.", floats, Scalar::Atan));
  ops.add({.name = "atan2",
           .doc = "The angle of the point (x, y), from -pi to pi.",
           .params = {params::tensor("y", floats), params::tensor("x", floats)},
           .lower = [](Call& call) {
             return map(Scalar::Atan2, {call.tensor("y"), call.tensor("x")});
           }});
  ops.add(unary({"sinh"}, "The hyperbolic sine.", floats, Scalar::Sinh));
  ops.add(unary({"cosh"}, "The hyperbolic cosine.", floats, Scalar::Cosh));
  ops.add(unary({"tanh"}, "The hyperbolic tangent.", floats, Scalar::Tanh));
  ops.add(unary({"asinh"}, "The inverse hyperbolic sine.", floats, Scalar::Asinh));
  ops.add(unary({"acosh"}, "The inverse hyperbolic cosine.", floats, Scalar::Acosh));
  ops.add(unary({"atanh"}, "The inverse hyperbolic tangent.", floats, Scalar::Atanh));
  ops.add(unary({"erf"}, "The error function.", floats, Scalar::Erf));
  ops.add(unary({"erfc"}, "1 - erf(x), accurate for large x.", floats, Scalar::Erfc));
}

}  // namespace tsrun

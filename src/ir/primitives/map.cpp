#include "ir/primitives/map.h"

#include <numbers>

#include "ir/builder.h"

namespace tsrun::prim {
namespace {

Value apply(Scalar function, Value x) { return map(function, {x}); }

/// Of z = f(x), given its gradient g.
Gradient unary_gradient(Scalar function, Value x, Value z, Value g) {
  using enum Scalar;
  constexpr double erf_slope = 2 * std::numbers::inv_sqrtpi;
  switch (function) {
    case Cast: return cast(g, x.dtype());
    case Negate: return -g;
    case Abs: return g * apply(Sign, x);
    case Sqrt: return g * 0.5 / z;
    case Exp: return g * z;
    case Expm1: return g * exp(x);
    case Log: return g / x;
    case Log1p: return g / (x + 1);
    case Sin: return g * apply(Cos, x);
    case Cos: return -g * apply(Sin, x);
    case Tan: return g * (z * z + 1);
    case Asin: return g / sqrt((1 - x) * (x + 1));
    case Acos: return -g / sqrt((1 - x) * (x + 1));
    case Atan: return g / (x * x + 1);
    case Sinh: return g * apply(Cosh, x);
    case Cosh: return g * apply(Sinh, x);
    case Tanh: return g * (1 - z * z);
    case Asinh: return g / apply(Cosh, z);
    case Acosh: return g / apply(Sinh, z);
    case Atanh: return g / ((1 - x) * (x + 1));
    case Erf: return g * exp(-(x * x)) * erf_slope;
    case Erfc: return g * exp(-(x * x)) * -erf_slope;
    case Sigmoid: return g * z * (1 - z);
    default: return std::nullopt;  // Steps: sign and the roundings.
  }
}

/// x ** 0 is flat even at 0. The exponent has no real gradient at a base of 0 or below, and gets 0.
Value power_gradient(Value x, Value y, bool of_base, Value z, Value g) {
  const Value one = scalar_like(x, 1);
  if (!of_base) return masked(x > 0, g * z * log(select(x > 0, x, one)));
  const Value base = select(equal(y, 0) & equal(x, 0), one, x);
  return g * y * map(Scalar::Power, {base, y - 1});
}

/// As in TensorFlow, a tie goes to x. Against a constant, as in relu, z tells as much as y. The
/// next layer keeps z anyway, so y need not be stored.
Value extreme_gradient(Scalar function, Value x, Value y, bool of_x, Value z, Value g) {
  const Program& program = x.builder().program();
  const Value other = program[program.source_of(x.id())].as<Constant>() != nullptr ? z : y;
  const Value takes_x = function == Scalar::Maximum ? other <= x : x <= other;
  return masked(of_x ? takes_x : !takes_x, g);
}

/// Of z = f(x, y), for x or else for y.
Gradient binary_gradient(Scalar function, Value x, Value y, bool of_x, Value z, Value g) {
  using enum Scalar;
  switch (function) {
    case Add: return g;
    case Subtract: return of_x ? g : -g;
    case Multiply: return g * (of_x ? y : x);
    case Divide: return of_x ? g / y : -(g / y) * z;
    case Remainder:
    case FloorMod: return of_x ? g : -g * apply(Round, (x - z) / y);
    case Power: return power_gradient(x, y, of_x, z, g);
    case Maximum:
    case Minimum: return extreme_gradient(function, x, y, of_x, z, g);
    case Atan2: return g * (of_x ? y : -x) / (x * x + y * y);
    default: return std::nullopt;
  }
}

}  // namespace

Gradient Map::gradient(const Backward& at) const {
  const std::vector<Value>& inputs = at.inputs;
  const Value g = at.gradient;
  if (function == Scalar::Select) {
    const Value zero = scalar_like(g, 0);
    return at.input == 1 ? select(inputs[0], g, zero) : select(inputs[0], zero, g);
  }
  if (inputs.size() == 1) return unary_gradient(function, inputs[0], at.result, g);
  return binary_gradient(function, inputs[0], inputs[1], at.input == 0, at.result, g);
}

}  // namespace tsrun::prim

#include "ops/library/elementwise.h"

namespace tsrun {
namespace {

using namespace params;
using dtypes::floats;
using dtypes::numbers;

Datum true_divide(Call& call) {
  const auto stated =
      stated_dtype(call.datum("x")) ? stated_dtype(call.datum("x")) : stated_dtype(call.datum("y"));
  const bool is_wide =
      !stated && (is_from_table(call.datum("x")) || is_from_table(call.datum("y")));
  const DType quotient = is_wide ? DType::Float64 : DType::Float32;
  const auto operand = [&](std::string_view name) {
    // The quotient of integers is a float, so a literal need not fit the integer dtype.
    if (stated && is_integer(*stated) && !stated_dtype(call.datum(name))) {
      return to_value(call.builder(), call.datum(name), DType::Float32);
    }
    const Value value = call.tensor(name);
    return is_integer(value.dtype()) ? cast(value, quotient) : value;
  };
  return map(Scalar::Divide, {operand("x"), operand("y")});
}

Value floor_divide(Value x, Value y) {
  return is_integer(x.dtype()) ? map(Scalar::FloorDivide, {x, y}) : map(Scalar::Floor, {x / y});
}

Value truncate_divide(Value x, Value y) {
  const Value quotient = x / y;
  if (is_integer(x.dtype())) return quotient;
  return select(quotient < 0, map(Scalar::Ceil, {quotient}), map(Scalar::Floor, {quotient}));
}

Value power(Value x, Value y) {
  const Tensor* exponent = y.constant();
  const bool squares = exponent != nullptr && y.rank() == 0 && exponent->number_at(0) == 2;
  return squares && x.builder().optimize() ? x * x : map(Scalar::Power, {x, y});
}

/// A large odd exponent rounds to an even float, which would lose the sign of a negative base.
Value whole_power(Value base, Value exponent) {
  const Value rounded = cast(exponent, base.dtype());
  const Value result = power(base, rounded);
  const double exact_below = base.dtype() == DType::Float64 ? 0x1p53 : 0x1p24;
  const Tensor* known = exponent.constant();
  if (known != nullptr && known->count() == 1 && std::abs(known->number_at(0)) < exact_below)
    return result;
  const Value is_odd = !equal(map(Scalar::Remainder, {exponent, scalar_like(exponent, 2)}), 0);
  const Value is_negative = (base < 0) | (1 / base < 0);
  return select(is_odd & is_negative & !(abs(rounded) < exact_below), -result, result);
}

Datum mixed_power(Call& call) {
  const Value x = call.tensor("x");
  if (is_float(x.dtype())) {
    const Value base = widen(x);
    if (is_integer(stated_dtype(call.datum("y")).value_or(base.dtype())))
      return narrow_like(whole_power(base, call.tensor("y")), x);
    return narrow_like(power(base, call.number_as("y", base.dtype())), x);
  }
  if (is_integer(call.tensor("y").dtype())) return power(x, call.number_as("y", x.dtype()));
  const Value real = power(cast(x, DType::Float64), call.number_as("y", DType::Float64));
  // A device's power may fall a few ulp short of a whole number, which truncation would magnify.
  const Value whole = map(Scalar::Round, {real});
  return cast(select(abs(real - whole) <= abs(real) * 0x1p-48, whole, real), x.dtype());
}

/// `result`, but 0 wherever `guard` is 0.
Value zero_where_zero(Value guard, Value result) {
  return select(equal(guard, 0), scalar_like(result, 0), result);
}

Datum add_all(Call& call) {
  const std::vector<Value> inputs = call.tensors("inputs");
  Value total = widen(inputs[0]);
  for (std::size_t i = 1; i < inputs.size(); ++i) total = total + widen(inputs[i]);
  return narrow_like(total, inputs[0]);
}

}  // namespace

void add_arithmetic_ops(Registry& ops) {
  ops.add(binary({"add"}, "x + y. Integers wrap around.", numbers, Scalar::Add));
  ops.add(binary({"subtract", "sub"}, "x - y.", numbers, Scalar::Subtract));
  ops.add(binary({"multiply", "mul"}, "x * y.", numbers, Scalar::Multiply));
  ops.add({.name = "divide",
           .aliases = {"truediv", "realdiv", "real_div"},
           .doc = "x / y. Integers give float32.",
           .params = {tensor("x", numbers), tensor("y", numbers)},
           .lower = true_divide});
  ops.add(binary({"floordiv", "floor_div"}, "x // y: the quotient, rounded down.", numbers,
                 floor_divide));
  ops.add(binary({"floormod", "mod", "floor_mod"}, "x % y, with the sign of y.", numbers,
                 Scalar::FloorMod));
  ops.add({.name = "div",
           .doc = "x / y for floats. For integers it rounds down, as in tensor_stream; or with "
                  "`truncate` towards zero, as in TensorFlow's and ONNX's Div.",
           .params = {tensor("x", numbers), tensor("y", numbers), flag("truncate").keyword()},
           .lower = [](Call& call) {
             const Value x = call.tensor("x");
             return is_integer(x.dtype()) && !call.flag("truncate")
                        ? floor_divide(x, call.tensor("y"))
                        : x / call.tensor("y");
           }});
  ops.add(binary({"truncatediv"}, "The quotient, rounded towards zero.", numbers, truncate_divide));
  ops.add(
      binary({"truncatemod"}, "The remainder, with the sign of x.", numbers, Scalar::Remainder));
  ops.add(binary({"pow"}, "x ** y. A negative integer exponent is an error.", numbers, power));
  ops.add({.name = "mixed_pow",
           .doc = "x ** y in the dtype of x, whatever that of y. An integer result is truncated.",
           .params = {tensor("x", numbers), tensor("y", numbers).apart()},
           .lower = mixed_power});
  ops.add(
      binary({"maximum"}, "The larger of x and y, or NaN if either is.", numbers, Scalar::Maximum));
  ops.add(binary({"minimum"}, "The smaller of x and y, or NaN if either is.", numbers,
                 Scalar::Minimum));
  ops.add(binary({"squared_difference"}, "(x - y) ** 2.", numbers, [](Value x, Value y) {
    const Value difference = x - y;
    return difference * difference;
  }));
  ops.add(binary({"divide_no_nan"}, "x / y, but 0 where y is 0.", floats, [](Value x, Value y) {
    return zero_where_zero(y, x / select(equal(y, 0), scalar_like(y, 1), y));
  }));
  ops.add(binary({"multiply_no_nan"}, "x * y, but 0 where y is 0.", floats,
                 [](Value x, Value y) { return zero_where_zero(y, x * y); }));
  ops.add(binary({"xdivy"}, "x / y, but 0 where x is 0.", floats,
                 [](Value x, Value y) { return zero_where_zero(x, x / y); }));
  ops.add(binary({"xlogy"}, "x * log(y), but 0 where x is 0.", floats,
                 [](Value x, Value y) { return zero_where_zero(x, x * log(y)); }));
  ops.add(binary({"xlog1py"}, "x * log1p(y), but 0 where x is 0.", floats,
                 [](Value x, Value y) { return zero_where_zero(x, x * map(Scalar::Log1p, {y})); }));

  ops.add(unary({"negative", "negate", "neg"}, "-x.", numbers, Scalar::Negate));
  ops.add(unary({"abs"}, "The magnitude of x.", numbers, Scalar::Abs));
  ops.add(unary({"sign"}, "-1, 0 or 1. NaN gives 0.", numbers, Scalar::Sign));
  ops.add(unary({"square"}, "x * x.", numbers, [](Value x) { return x * x; }));
  ops.add(unary({"reciprocal"}, "1 / x.", floats, [](Value x) { return 1 / x; }));

  ops.add({.name = "add_n",
           .doc = "The sum of a list of tensors.",
           .params = {tensors("inputs", numbers)},
           .lower = add_all});
  ops.add({.name = "clip_by_value",
           .aliases = {"clip"},
           .doc = "t, limited to the range from clip_value_min to clip_value_max.",
           .params = {tensor("t", numbers), tensor("clip_value_min", numbers),
                      tensor("clip_value_max", numbers)},
           .lower = [](Call& call) {
             const Value t = call.tensor("t");
             const Value capped = minimum(t, call.tensor("clip_value_max"));
             return maximum(capped, call.tensor("clip_value_min"));
           }});
}

}  // namespace tsrun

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
  ops.add(binary({"add"}, "x + y. Integers wrap around.", numbers, Scalar::Add),
          {"add([[1], [2]], [10, 20])", "[[11, 21], [12, 22]]"});
  ops.add(binary({"subtract", "sub"}, "x - y.", numbers, Scalar::Subtract),
          {"subtract([5, 7], 2)", "[3, 5]"});
  ops.add(binary({"multiply", "mul"}, "x * y.", numbers, Scalar::Multiply),
          {"multiply([1, 2, 3], 2)", "[2, 4, 6]"});
  ops.add({.name = "divide",
           .aliases = {"truediv", "realdiv", "real_div"},
           .doc = "x / y. Integers give float32.",
           .params = {tensor("x", numbers), tensor("y", numbers)},
           .lower = true_divide},
          {"divide([7, -7], 2)", "[3.5, -3.5]"});
  ops.add(binary({"floordiv", "floor_div"}, "x // y: the quotient, rounded down.", numbers,
                 floor_divide),
          {"floordiv([7, -7], 2)", "[3, -4]"});
  ops.add(binary({"floormod", "mod", "floor_mod"}, "x % y, with the sign of y.", numbers,
                 Scalar::FloorMod),
          {"floormod([7, -7], 3)", "[1, 2]"});
  ops.add({.name = "div",
           .doc = "x / y for floats. For integers it rounds down, as tensor_stream does. With "
                  "`truncate` it rounds them towards zero, as Div does in TensorFlow and ONNX.",
           .params = {tensor("x", numbers), tensor("y", numbers), flag("truncate").keyword()},
           .lower =
               [](Call& call) {
                 const Value x = call.tensor("x");
                 return is_integer(x.dtype()) && !call.flag("truncate")
                            ? floor_divide(x, call.tensor("y"))
                            : x / call.tensor("y");
               }},
          {"div([7, -7], 2)", "[3, -4]"});
  ops.add(binary({"truncatediv"}, "The quotient, rounded towards zero.", numbers, truncate_divide),
          {"truncatediv([7, -7], 2)", "[3, -3]"});
  ops.add(binary({"truncatemod"}, "The remainder, with the sign of x.", numbers, Scalar::Remainder),
          {"truncatemod([7, -7], 3)", "[1, -1]"});
  ops.add(binary({"pow"}, "x ** y. A negative integer exponent is an error.", numbers, power),
          {"pow([2, 3], 3)", "[8, 27]"});
  ops.add({.name = "mixed_pow",
           .doc = "x ** y, where y may have another dtype than x. The result has the dtype of x, "
                  "and is truncated if that is an integer.",
           .params = {tensor("x", numbers), tensor("y", numbers).apart()},
           .lower = mixed_power},
          {"mixed_pow([25, 10], 0.5)", "[5, 3]"});
  ops.add(
      binary({"maximum"}, "The larger of x and y, or NaN if either is.", numbers, Scalar::Maximum),
      {"maximum([1, 5], 3)", "[3, 5]"});
  ops.add(
      binary({"minimum"}, "The smaller of x and y, or NaN if either is.", numbers, Scalar::Minimum),
      {"minimum([1, 5], 3)", "[1, 3]"});
  ops.add(binary({"squared_difference"}, "(x - y) ** 2.", numbers,
                 [](Value x, Value y) {
                   const Value difference = x - y;
                   return difference * difference;
                 }),
          {"squared_difference([1, 5], [4, 3])", "[9, 4]"});
  ops.add(binary({"divide_no_nan"}, "x / y, but 0 where y is 0.", floats,
                 [](Value x, Value y) {
                   return zero_where_zero(y, x / select(equal(y, 0), scalar_like(y, 1), y));
                 }),
          {"divide_no_nan([1.0, 1], [0, 4])", "[0.0, 0.25]"});
  ops.add(binary({"multiply_no_nan"}, "x * y, but 0 where y is 0.", floats,
                 [](Value x, Value y) { return zero_where_zero(y, x * y); }),
          {"multiply_no_nan([inf, 2], [0, 4])", "[0.0, 8.0]"});
  ops.add(binary({"xdivy"}, "x / y, but 0 where x is 0.", floats,
                 [](Value x, Value y) { return zero_where_zero(x, x / y); }),
          {"xdivy([0.0, 1], [0, 4])", "[0.0, 0.25]"});
  ops.add(binary({"xlogy"}, "x * log(y), but 0 where x is 0.", floats,
                 [](Value x, Value y) { return zero_where_zero(x, x * log(y)); }),
          {"xlogy([0.0, 2], [0, 2])", "[0.0, 1.386]"});
  ops.add(binary({"xlog1py"}, "x * log1p(y), but 0 where x is 0.", floats,
                 [](Value x, Value y) { return zero_where_zero(x, x * map(Scalar::Log1p, {y})); }),
          {"xlog1py([0.0, 2], [-1, 1])", "[0.0, 1.386]"});

  ops.add(unary({"negative", "negate", "neg"}, "-x.", numbers, Scalar::Negate),
          {"negative([1, -2])", "[-1, 2]"});
  ops.add(unary({"abs"}, "The magnitude of x.", numbers, Scalar::Abs), {"abs([-3, 4])", "[3, 4]"});
  ops.add(unary({"sign"}, "-1, 0 or 1. NaN gives 0.", numbers, Scalar::Sign),
          {"sign([-5, 0, 7])", "[-1, 0, 1]"});
  ops.add(unary({"square"}, "x * x.", numbers, [](Value x) { return x * x; }),
          {"square([-3, 4])", "[9, 16]"});
  ops.add(unary({"reciprocal"}, "1 / x.", floats, [](Value x) { return 1 / x; }),
          {"reciprocal([4.0, -0.5])", "[0.25, -2.0]"});

  ops.add({.name = "add_n",
           .doc = "The sum of a list of tensors.",
           .params = {tensors("inputs", numbers)},
           .lower = add_all},
          {"add_n([[1, 2], [10, 20], [100, 200]])", "[111, 222]"});
  ops.add({.name = "clip_by_value",
           .aliases = {"clip"},
           .doc = "t, limited to the range from clip_value_min to clip_value_max.",
           .params = {tensor("t", numbers), tensor("clip_value_min", numbers),
                      tensor("clip_value_max", numbers)},
           .lower =
               [](Call& call) {
                 const Value t = call.tensor("t");
                 const Value capped = minimum(t, call.tensor("clip_value_max"));
                 return maximum(capped, call.tensor("clip_value_min"));
               }},
          {"clip_by_value([-5, 3, 12], 0, 10)", "[0, 3, 10]"});
}

}  // namespace tsrun

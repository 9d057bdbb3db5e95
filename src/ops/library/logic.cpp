#include <cstring>

#include "core/non_finite.h"
#include "ir/small_types.h"
#include "ops/library/elementwise.h"
#include "ops/library/host_calls.h"
#include "ops/library/selection.h"
#include "ops/library/strings.h"

namespace tsrun {
namespace {

using namespace params;
using dtypes::bits;
using dtypes::bools;
using dtypes::ordered;

Value cast_to(Call& call, DType dtype) {
  if (is_small(dtype) && stated_dtype(call.datum("x")) != dtype) {
    const bool is_exact = stated_dtype(call.datum("x")).value_or(DType::String) != DType::String;
    return cast_small(is_exact ? call.tensor("x")
                               : cast_to(call, is_small_integer(dtype) &&
                                                       is_integer(default_dtype({&call.datum("x")}))
                                                   ? DType::Int64
                                                   : DType::Float32),
                      dtype, call.flag("saturate"));
  }
  // A literal is cast from its full width: cast(0.1, float64) is not float32's 0.1.
  if (call.datum("x").is_bare && dtype != DType::String) return cast(call.datum("x").value, dtype);
  const std::optional<Literal> literal = as_literal(call.datum("x"));
  if (!literal || literal->tensor.dtype() == DType::String || dtype == DType::String)
    return cast_any(call.tensor("x"), dtype);
  if (takes_dtype(*literal, dtype)) return to_value(call.builder(), call.datum("x"), dtype);
  // Some value changes, which is what a cast is for. Devices may lack float64, so do it here.
  const Value wide = call.builder().constant(literal->tensor);
  return call.builder().constant(call.builder().read(cast(wide, dtype)));
}

constexpr DTypeSet whole_bytes = {
    [](DType t) { return t != DType::String && bit_width_of(t) >= 8; },
    "a bool or a number of at least 8 bits"};

Datum bitcast(Call& call) {
  const Value x = call.tensor("x");
  const ValueType type{call.dtype("dtype", whole_bytes), x.shape()};
  if (size_of(type.dtype) != size_of(x.dtype()))
    throw call.error("dtype", "must be as wide as ", x.dtype(), ", which ", type.dtype, " is not");
  if (is_small(type.dtype) || is_small(x.dtype()))
    return with_dtype(cast(with_dtype(x, held_as(x.dtype())), held_as(type.dtype)), type.dtype);
  if (type.dtype == x.dtype() || (!is_float(type.dtype) && !is_float(x.dtype())))
    return cast(x, type.dtype);
  return stop_gradient(
      host_call("bitcast", {x}, type, [dtype = type.dtype](const std::vector<Tensor>& given) {
        Tensor result({dtype, given[0].shape()});
        std::memcpy(result.data(), given[0].data(), result.bytes());
        return result;
      }));
}

Datum where(Call& call) {
  if (call.has("x") != call.has("y")) throw Error("where needs both 'x' and 'y', or neither");
  if (!call.has("x")) return true_coordinates(call.tensor("condition"));
  return map(Scalar::Select, {call.tensor("condition"), call.tensor("x"), call.tensor("y")});
}

}  // namespace

void add_logic_ops(Registry& ops) {
  ops.add(binary({"equal"}, "x == y.", dtypes::any, Scalar::Equal),
          {"equal([1, 2, 3], 2)", "[false, true, false]"});
  ops.add(binary({"not_equal"}, "x != y.", dtypes::any, Scalar::NotEqual),
          {"not_equal([1, 2, 3], 2)", "[true, false, true]"});
  ops.add(binary({"less"}, "x < y.", ordered, Scalar::Less),
          {"less([1, 2, 3], 2)", "[true, false, false]"});
  ops.add(binary({"less_equal"}, "x <= y.", ordered, Scalar::LessEqual),
          {"less_equal([1, 2, 3], 2)", "[true, true, false]"});
  ops.add(binary({"greater"}, "x > y.", ordered,
                 [](Value x, Value y) {
                   broadcast_shapes(x.builder(), x.shape(),
                                    y.shape());  // So that an error names them in this order.
                   return y < x;
                 }),
          {"greater([1, 2, 3], 2)", "[false, false, true]"});
  ops.add(binary({"greater_equal"}, "x >= y.", ordered,
                 [](Value x, Value y) {
                   broadcast_shapes(x.builder(), x.shape(), y.shape());
                   return map(Scalar::LessEqual, {y, x});
                 }),
          {"greater_equal([1, 2, 3], 2)", "[false, true, true]"});
  ops.add(unary({"is_nan"}, "Whether x is NaN.", dtypes::floats,
                [](Value x) {
                  return map(Scalar::NotEqual, {x, x});
                }),
          {"is_nan([1, inf, nan])", "[false, false, true]"});
  ops.add(unary({"is_inf"}, "Whether x is inf or -inf.", dtypes::floats,
                [](Value x) { return equal(abs(x), infinity); }),
          {"is_inf([1, -inf, nan])", "[false, true, false]"});
  ops.add(unary({"is_finite"}, "Whether x is neither NaN nor infinite.", dtypes::floats,
                [](Value x) { return abs(x) < infinity; }),
          {"is_finite([1, inf, nan])", "[true, false, false]"});

  ops.add(unary({"logical_not"}, "Not x.", bools, Scalar::Not),
          {"logical_not([true, false])", "[false, true]"});
  ops.add(binary({"logical_and"}, "x and y.", bools, Scalar::And),
          {"logical_and([true, false], true)", "[true, false]"});
  ops.add(binary({"logical_or"}, "x or y.", bools, Scalar::Or),
          {"logical_or([true, false], false)", "[true, false]"});
  ops.add(binary({"logical_xor"}, "x or y, but not both.", bools, Scalar::Xor),
          {"logical_xor([true, false], true)", "[false, true]"});
  ops.add(unary({"invert"}, "~x: logical on bool, bitwise on integers.", bits, Scalar::Not),
          {"invert([0, 5])", "[-1, -6]"});
  ops.add(binary({"bitwise_and"}, "x & y.", bits, Scalar::And), {"bitwise_and(12, 10)", "8"});
  ops.add(binary({"bitwise_or"}, "x | y.", bits, Scalar::Or), {"bitwise_or(12, 10)", "14"});
  ops.add(binary({"bitwise_xor"}, "The bits that are set in x or y, but not in both.", bits,
                 Scalar::Xor),
          {"bitwise_xor(12, 10)", "6"});
  ops.add(binary({"left_shift"},
                 "Shifts the bits of x left by y places. y is limited to the range from 0 to the "
                 "dtype's width minus 1.",
                 dtypes::integers, Scalar::ShiftLeft),
          {"left_shift(1, [1, 4])", "[2, 16]"});
  ops.add(binary({"right_shift"}, "Shifts the bits of x right by y places, and keeps the sign.",
                 dtypes::integers, Scalar::ShiftRight),
          {"right_shift([16, -16], 2)", "[4, -4]"});

  ops.add(
      {.name = "where",
       .aliases = {"select"},
       .doc = "x where the condition holds, and y elsewhere. All three broadcast. Without x and y, "
              "it is nonzero(condition).",
       .params = {tensor("condition", bools).apart(), tensor("x").or_none(), tensor("y").or_none()},
       .lower = where},
      {"where([true, false, true], [1, 2, 3], 0)", "[1, 0, 3]"});
  ops.add({.name = "cast",
           .doc = "Converts x to another dtype. A float that becomes an integer is truncated and "
                  "limited to the integer's range, and NaN becomes 0. An integer that does not fit "
                  "another integer dtype wraps around. A cast to bool is x != 0. Numbers convert "
                  "to and from strings as text. A value too large for an 8-bit float becomes its "
                  "largest number, or infinity or NaN if `saturate` is false.",
           .params = {tensor("x"), dtype("dtype"), flag("saturate").keyword().otherwise(true)},
           .lower = [](Call& call) { return cast_to(call, call.dtype("dtype")); }},
          {"cast([1.9, -1.9, 300], int8)", "[1, -1, 127]"});
  ops.add({.name = "as_float",
           .doc = "x if it is a float, and otherwise x as float64.",
           .params = {tensor("x", ordered)},
           .lower =
               [](Call& call) {
                 const Value x = call.tensor("x");
                 return is_float(x.dtype()) ? x : cast(x, DType::Float64);
               }},
          {"as_float([1, 2])", "[1.0, 2.0]"});
  ops.add({.name = "bitcast",
           .doc = "The bits of x, read as another dtype of the same width.",
           .params = {tensor("x", whole_bytes), dtype("dtype")},
           .lower = bitcast},
          {"bitcast(1.0, int32)", "1065353216"});
  ops.add({.name = "widen",
           .doc = "x as float32 if it is float16 or bfloat16, and otherwise x.",
           .params = {tensor("x")},
           .lower = [](Call& call) { return widen(call.tensor("x")); }},
          {"widen(cast(2048, float16)) + 1", "2049.0"});
  ops.add({.name = "narrow_like",
           .doc = "Undoes widen. If `like` is float16 or bfloat16, a float x is cast to that "
                  "dtype. Otherwise x is unchanged.",
           .params = {tensor("x"), tensor("like").apart()},
           .lower = [](Call& call) { return narrow_like(call.tensor("x"), call.tensor("like")); }},
          {"narrow_like(2049.0, cast(0, float16))", "2048.0"});
  ops.add(
      {.name = "cast_like",
       .doc = "x in the dtype of another tensor.",
       .params = {tensor("x"), tensor("like").apart(), flag("saturate").keyword().otherwise(true)},
       .lower = [](Call& call) { return cast_to(call, call.tensor("like").dtype()); }},
      {"cast_like([1.9, 2.1], [0])", "[1, 2]"});
}

}  // namespace tsrun

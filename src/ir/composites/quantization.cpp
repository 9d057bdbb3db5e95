#include "ir/composites/quantization.h"

#include "core/small_types.h"
#include "ir/builder.h"
#include "ir/small_types.h"

namespace tsrun::composite {

namespace {

bool is_needed(const std::optional<Value>& zero) {
  return zero && !is_filled_with(zero->builder().program(), zero->id(), 0);
}

Value as_numbers(Value codes, DType dtype) {
  return cast(is_small_float(codes.dtype()) ? decode_small_floats(codes) : codes, dtype);
}

}  // namespace

Value Blocks::spread(Value parameter, const Dims& shape) const {
  if (size == 0) return parameter;
  Dims repeated = parameter.shape();
  repeated.insert(repeated.begin() + axis + 1, size);
  Dims whole = parameter.shape();
  whole[axis] *= size;
  const Value padded = reinterpret(broadcast_to(expand_dims(parameter, axis + 1), repeated), whole);
  return slice_axis(padded, axis, 0, shape[axis]);
}

std::vector<Value> Dequantize::decompose(const Inputs& inputs) const {
  const Value scale = widen(*inputs[Scale]);
  const Dims shape = inputs[Codes]->shape();
  Value steps = as_numbers(*inputs[Codes], scale.dtype());
  if (is_needed(inputs[Zero]))
    steps = steps - blocks.spread(as_numbers(*inputs[Zero], scale.dtype()), shape);
  return {steps * blocks.spread(scale, shape)};
}

std::vector<Value> Quantize::decompose(const Inputs& inputs) const {
  const Value x = *inputs[Numbers];
  Value steps = widen(x / blocks.spread(*inputs[Scale], x.shape()));
  if (!is_small_float(dtype)) steps = map(Scalar::Round, {steps});
  if (is_needed(inputs[Zero]))
    steps = steps + blocks.spread(as_numbers(*inputs[Zero], steps.dtype()), x.shape());
  if (is_small_float(dtype)) return {encode_small_floats(steps, dtype, saturates)};
  return {cast(steps, dtype)};
}

std::vector<Value> Unpack::decompose(const Inputs& inputs) const {
  const Value bytes = cast(*inputs[0], held_as(dtype));
  const int bits = bit_width_of(dtype);
  const std::int64_t per_byte = 8 / bits;
  // Each goes to the top of its byte and comes down again, which extends its sign.
  const Value up = cast(8 - (iota(bytes.builder(), per_byte) + 1) * bits, bytes.dtype());
  const Value raised = map(Scalar::ShiftLeft, {expand_dims(bytes, bytes.rank()), up});
  Dims shape = bytes.shape();
  shape.back() *= per_byte;
  return {reinterpret(
      with_dtype(map(Scalar::ShiftRight, {raised, scalar_like(raised, 8 - bits)}), dtype), shape)};
}

}  // namespace tsrun::composite

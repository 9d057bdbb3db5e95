#include "ir/small_types.h"

#include <cmath>

#include "core/small_types.h"
#include "ir/composites.h"

namespace tsrun {
namespace {

constexpr int code_count = 256;

/// For each code, the least `T` that rounds to it or beyond. NaN for those that nothing does.
template <class T>
Tensor lower_bounds(const SmallFloat& type) {
  std::vector<T> bounds(code_count, NAN);
  for (int code = 1; code <= type.largest + 1; ++code) {
    const auto threshold = static_cast<T>(type.threshold(code));
    bounds[code] = type.takes_tie(code) ? threshold : std::nextafter(threshold, T{INFINITY});
  }
  return Tensor::of({code_count}, bounds);
}

/// As for wider integers, a float saturates and an integer wraps around.
Value to_small_integers(Value x, DType dtype) {
  const Value bytes = cast(x, held_as(dtype));
  const auto [lowest, highest] = range_of_small(dtype);
  if (is_float(x.dtype())) return with_dtype(minimum(maximum(bytes, lowest), highest), dtype);
  const Value unused = scalar_like(bytes, 8 - bit_width_of(dtype));
  return with_dtype(map(Scalar::ShiftRight, {map(Scalar::ShiftLeft, {bytes, unused}), unused}),
                    dtype);
}

}  // namespace

Value with_dtype(Value x, DType dtype) {
  return x.dtype() == dtype ? x : x.builder().emit(prim::Map{Scalar::Cast, dtype}, {x});
}

Value decode_small_floats(Value codes) {
  std::vector<float> values(std::size_t{1} << bit_width_of(codes.dtype()));
  for (int code = 0; float& value : values) value = small_float(codes.dtype()).value(code++);
  const Value table = codes.builder().constant(Tensor::of({std::ssize(values)}, values));
  return gather(table, cast(with_dtype(codes, DType::UInt8), DType::Int32), 0);
}

Value encode_small_floats(Value x, DType dtype, bool saturates) {
  const SmallFloat& type = small_float(dtype);
  const Value bounds = x.builder().constant(
      x.dtype() == DType::Float64 ? lower_bounds<double>(type) : lower_bounds<float>(type));
  Value code = zeros(x.builder(), {DType::Int32, x.shape()});
  for (int step = code_count / 2; step > 0; step /= 2)
    code = select(gather(bounds, code + static_cast<double>(step), 0) <= abs(x),
                  code + static_cast<double>(step), code);
  if (saturates || !type.has_nan()) code = minimum(code, type.largest);
  code = select(equal(x, x), code, scalar_like(code, type.nan));
  const Value is_negative =
      type.nan == type.sign_bit ? (x < 0) & (code > 0) : (x < 0) | (1 / x < 0);
  code = code | masked(is_negative, scalar_like(code, type.sign_bit));
  return with_dtype(cast(code, DType::UInt8), dtype);
}

Value cast_small(Value x, DType dtype, bool saturates) {
  if (x.dtype() == dtype) return x;
  if (is_small_integer(x.dtype()))
    return cast_small(with_dtype(x, held_as(x.dtype())), dtype, saturates);
  // As composites, since files have ops for them and products can read the codes.
  if (is_small_float(x.dtype())) {
    const Value one = x.builder().constant(Tensor::scalar(1.0F));
    return cast_small(emit_composite({composite::Dequantize{}}, {x, one, std::nullopt})[0], dtype,
                      saturates);
  }
  if (!is_small(dtype)) return cast(x, dtype);
  if (is_small_integer(dtype)) return to_small_integers(x, dtype);
  const Value wide = x.dtype() == DType::Float64 ? x : cast(x, DType::Float32);
  return emit_composite({composite::Quantize{{}, dtype, saturates}},
                        {wide, scalar_like(wide, 1), std::nullopt})[0];
}

}  // namespace tsrun

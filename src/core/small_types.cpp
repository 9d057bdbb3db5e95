#include "core/small_types.h"

#include <cmath>

namespace tsrun {
namespace {

constexpr std::array small_floats = {
    SmallFloat{1, 1, 0x07, 0x08, 0, false},     SmallFloat{3, 7, 0x7e, 0x80, 0x7f, false},
    SmallFloat{3, 8, 0x7f, 0x80, 0x80, false},  SmallFloat{2, 15, 0x7b, 0x80, 0x7e, true},
    SmallFloat{2, 16, 0x7f, 0x80, 0x80, false}, SmallFloat{0, 127, 0xfe, 0, 0xff, false}};

std::optional<int> nearest_code(double number, const SmallFloat& type) {
  if (std::isnan(number)) return type.has_nan() ? std::optional(type.nan) : std::nullopt;
  if (type.sign_bit == 0 && number < 0) return std::nullopt;
  const double size = std::abs(number);
  int code = 0;
  for (int step = 128; step > 0; step /= 2) {
    const int next = std::min(code + step, type.largest + 1);
    // Only a cast rounds up. The shortest text of a power of two may lie just above it.
    const double middle = (type.magnitude(std::max(next - 1, 0)) + type.magnitude(next)) / 2;
    if (size > middle || (size == middle && type.takes_tie(next))) code = next;
  }
  if (code > type.largest && !(type.has_infinity && std::isinf(number))) return std::nullopt;
  const bool has_sign = std::signbit(number) && (code != 0 || type.nan != type.sign_bit);
  return has_sign ? code | type.sign_bit : code;
}

}  // namespace

const SmallFloat& small_float(DType dtype) {
  return small_floats.at(static_cast<int>(dtype) - static_cast<int>(DType::Float4E2M1));
}

double SmallFloat::magnitude(int code) const {
  const int exponent = code >> mantissa_bits;
  const bool is_subnormal = exponent == 0 && sign_bit != 0;
  const int digits = code % (1 << mantissa_bits) + (is_subnormal ? 0 : 1 << mantissa_bits);
  return std::ldexp(digits, (is_subnormal ? 1 : exponent) - bias - mantissa_bits);
}

float SmallFloat::value(int code) const {
  const int size = code & ~sign_bit;
  if (has_nan() && (code == nan || size > largest + (has_infinity ? 1 : 0))) return NAN;
  const float positive = size > largest ? INFINITY : static_cast<float>(magnitude(size));
  return size == code ? positive : -positive;
}

double SmallFloat::threshold(int code) const {
  return sign_bit == 0 ? magnitude(code - 1) : (magnitude(code - 1) + magnitude(code)) / 2;
}

Tensor with_dtype(const Tensor& tensor, DType dtype) {
  return {{dtype, tensor.shape()}, tensor.storage()};
}

Tensor widened(const Tensor& tensor) {
  if (!is_small(tensor.dtype())) return tensor;
  if (!is_small_float(tensor.dtype())) return with_dtype(tensor, held_as(tensor.dtype()));
  const SmallFloat& type = small_float(tensor.dtype());
  Tensor wide({DType::Float32, tensor.shape()});
  std::ranges::transform(tensor.elements<std::uint8_t>(), wide.elements<float>().begin(),
                         [&](int code) { return type.value(code); });
  return wide;
}

std::optional<std::byte> small_element(double number, DType dtype) {
  if (is_small_float(dtype)) {
    const std::optional<int> code = nearest_code(number, small_float(dtype));
    return code ? std::optional(static_cast<std::byte>(*code)) : std::nullopt;
  }
  const auto [lowest, highest] = range_of_small(dtype);
  if (number < lowest || number > highest || number != std::trunc(number)) return std::nullopt;
  return static_cast<std::byte>(static_cast<int>(number));
}

Tensor pack_bits(const Tensor& tensor) {
  const int bits = bit_width_of(tensor.dtype());
  const std::int64_t length = tensor.shape().back();
  Shape shape = tensor.shape();
  shape.back() = divide_up(length * bits, 8);
  Tensor packed = Tensor::zeros({DType::UInt8, shape});
  const auto mask = static_cast<std::byte>((1 << bits) - 1);
  std::byte* to = packed.data();
  for (const std::byte *row = tensor.data(), *end = row + tensor.count(); row != end;
       row += length, to += shape.back()) {
    for (std::int64_t i = 0; i < length; ++i) to[i * bits / 8] |= (row[i] & mask) << i * bits % 8;
  }
  return packed;
}

}  // namespace tsrun

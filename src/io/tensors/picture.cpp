// A tensor as a picture to look at; declared in formats.h.

#include <cmath>

#include "io/images/image.h"
#include "io/tensors/formats.h"

namespace tsrun {
namespace {

Shape picture_shape(const Tensor& tensor) {
  Shape shape = tensor.shape();
  // [1, w, 3] may be one row of colours, but is far more often a batch of one grey picture.
  while (shape.size() > 2 && shape[0] == 1) shape.erase(shape.begin());
  if (shape.size() == 2 || (shape.size() == 3 && shape[2] <= 4)) return shape;
  const bool has_channels_first = shape.size() == 3 && shape[0] <= 4;
  throw Error("cannot write ", tensor.type(),
              " as an image: it must be [height, width] or [height, width, 1 to 4 channels]")
      .hint(has_channels_first ? "if the channels come first, transpose them to the last axis"
                               : "reshape it, pick one image of a batch, or write .npy");
}

struct Range {
  double black = 0;
  double white = 0;
};

/// The usual range of the dtype if that holds all finite values, or else their own range.
Range range_of(const Tensor& tensor) {
  const Range usual{0, is_integer(tensor.dtype()) ? 255.0 : 1.0};
  Range own{HUGE_VAL, -HUGE_VAL};
  for (std::int64_t i = 0, count = tensor.count(); i < count; ++i) {
    const double value = tensor.number_at(i);
    if (std::isfinite(value)) own = {std::min(own.black, value), std::max(own.white, value)};
  }
  const bool fits = own.black >= usual.black && own.white <= usual.white;
  return fits || own.black == own.white ? usual : own;
}

Tensor to_bytes(const Tensor& tensor) {
  const auto [black, white] = range_of(tensor);
  Tensor bytes({DType::UInt8, tensor.shape()});
  std::int64_t i = 0;
  for (std::uint8_t& byte : bytes.elements<std::uint8_t>()) {
    // Halving keeps the differences of the largest doubles finite.
    const double level = (tensor.number_at(i++) / 2 - black / 2) / (white / 2 - black / 2);
    byte = level > 0 ? std::lround(std::min(level, 1.0) * 255) : 0;
  }
  return bytes;
}

}  // namespace

std::string to_png(const Tensor& tensor) {
  if (tensor.dtype() == DType::String) throw Error("an image cannot hold strings");
  const Tensor picture = tensor.reshaped(picture_shape(tensor));
  const bool is_ready = tensor.dtype() == DType::UInt8 || tensor.dtype() == DType::UInt16;
  return encode_png(is_ready ? picture : to_bytes(picture));
}

}  // namespace tsrun

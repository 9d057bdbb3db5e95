#include <cmath>

#include "core/memory.h"
#include "io/images/image.h"
#include "ops/library/elementwise.h"
#include "ops/library/host_calls.h"

namespace tsrun {
namespace {

using namespace params;

constexpr DTypeSet pixels = {[](DType t) { return t == DType::UInt8 || t == DType::UInt16; },
                             "uint8 or uint16"};

Datum decode(Call& call) {
  const Value contents = call.tensor("contents");
  if (contents.count() != 1)
    throw call.error("contents", "must be one string, not ", contents.shape());
  const std::int64_t wanted = call.integer("channels");
  if (wanted < 0 || wanted > 4) throw call.error("channels", "must be from 0 to 4, not ", wanted);
  const auto channels = static_cast<int>(wanted);
  const DType dtype = call.dtype("dtype", pixels);
  // The plan depends on the size alone, so it serves all images of that size.
  const Value header = host_call(
      "image_shape", {contents}, {DType::Int64, {3}}, [=](const std::vector<Tensor>& given) {
        return Tensor::of({3}, image_shape(given[0].string_at(0), channels));
      });
  const Tensor sizes = call.builder().read(header);
  const Shape shape(sizes.elements<std::int64_t>().begin(), sizes.elements<std::int64_t>().end());
  return host_call("decode_image", {contents}, {dtype, shape},
                   [=](const std::vector<Tensor>& given) {
                     return decode_image(given[0].string_at(0), channels, dtype);
                   });
}

Datum encode(Call& call) {
  const std::int64_t compression = call.integer("compression");
  if (compression < -1 || compression > 9)
    throw call.error("compression", "must be from -1 to 9, not ", compression);
  return host_call("encode_png", {call.tensor("image")}, {DType::String, {}},
                   [=](const std::vector<Tensor>& given) {
                     return Tensor::of_strings(
                         {}, {encode_png(given[0], static_cast<int>(compression))});
                   });
}

/// Pixel centres lie at the halves.
Value resize_axis(Value x, std::int64_t axis, std::int64_t size, bool interpolates) {
  const std::int64_t old_size = x.size(axis);
  if (size == old_size) return x;
  check_room_for(size * (2 * sizeof(std::int64_t) + sizeof(double)));
  Ints lower(size);
  Ints upper(size);
  std::vector<double> weights(size);
  // Where a centre lies between two pixels, TensorFlow's rounding in float32 decides the nearest.
  const float scale = static_cast<float>(old_size) / static_cast<float>(size);
  for (std::int64_t i = 0; i < size; ++i) {
    const double centre =
        (static_cast<double>(i) + 0.5) * static_cast<double>(old_size) / static_cast<double>(size);
    const double place =
        interpolates ? std::max(centre - 0.5, 0.0) : (static_cast<float>(i) + 0.5F) * scale;
    lower[i] = std::min(static_cast<std::int64_t>(place), old_size - 1);
    upper[i] = std::min(lower[i] + 1, old_size - 1);
    weights[i] = place - std::floor(place);
  }
  const auto pick = [&](const Ints& places) {
    return gather(x, x.builder().constant(Tensor::of({size}, places)), axis);
  };
  if (!interpolates) return pick(lower);
  Shape along(x.rank() - axis, 1);
  along[0] = size;
  return pick(lower) + (pick(upper) - pick(lower)) *
                           x.builder().constant(convert(Tensor::of(along, weights), x.dtype()));
}

Datum resize(Call& call) {
  Value x = call.tensor("images");
  const Shape size = call.shape("size");
  if (x.rank() < 3)
    throw call.error("images", "must be [..., height, width, channels], not ", x.shape());
  if (size.size() != 2) throw call.error("size", "must be [height, width], not ", size);
  // Places are worked out in float32, which holds no larger whole numbers.
  constexpr std::int64_t longest = 1 << 24;
  if (std::max(size[0], size[1]) > longest)
    throw call.error("size", "must be at most ", longest, " each way, not ", size);
  const bool interpolates = call.choice("method", {"bilinear", "nearest"}) == 0;
  if (interpolates && x.dtype() != DType::Float64) x = cast(x, DType::Float32);
  return resize_axis(resize_axis(x, x.rank() - 3, size[0], interpolates), x.rank() - 2, size[1],
                     interpolates);
}

}  // namespace

void add_image_ops(Registry& ops) {
  ops.add({.name = "decode_image",
           .aliases = {"decode_png", "decode_jpeg", "decode_jpg"},
           .doc = "The pixels [height, width, channels] of a PNG or JPEG file. With 0 channels, as "
                  "many as it has.",
           .params = {tensor("contents", dtypes::strings), integer("channels").otherwise(0),
                      dtype("dtype").otherwise("uint8")},
           .lower = decode});
  ops.add({.name = "encode_png",
           .doc = "The bytes of a PNG file of an image [height, width, channels].",
           .params = {tensor("image", pixels), integer("compression").otherwise(-1)},
           .lower = encode});
  ops.add({.name = "resize",
           .doc = "Images [..., height, width, channels] in another size, by the method bilinear, "
                  "which gives floats, or nearest.",
           .params = {tensor("images", dtypes::numbers), integers("size"),
                      text("method").otherwise("bilinear")},
           .lower = resize});
}

}  // namespace tsrun

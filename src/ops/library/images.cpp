#include <cmath>

#include "core/memory.h"
#include "io/images/image.h"
#include "ir/composites/resize.h"
#include "ops/library/elementwise.h"
#include "ops/library/host_calls.h"

namespace tsrun {
namespace {

using namespace params;

constexpr DTypeSet pixels = {[](DType t) { return t == DType::UInt8 || t == DType::UInt16; },
                             "uint8 or uint16"};

Datum decode(Call& call) {
  const Value contents = call.tensor("contents");
  if (!call.builder().require(equals(contents.count(), 1)))
    throw call.error("contents", "must be one string, not ", contents.shape());
  const std::int64_t wanted = call.integer("channels");
  if (wanted < 0 || wanted > 4) throw call.error("channels", "must be from 0 to 4, not ", wanted);
  const auto channels = static_cast<int>(wanted);
  const DType dtype = call.dtype("dtype", pixels);

  const Value header = host_call(
      "image_shape", {contents}, {DType::Int64, {3}}, [=](const std::vector<Tensor>& given) {
        return Tensor::of({3}, image_shape(given[0].string_at(0), channels));
      });
  Dims shape = call.builder().read_sizes(header);
  for (Dim& size : shape) size = max(size, 0);
  if (channels > 0) shape[2] = channels;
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
Value resize_axis(Value x, std::int64_t axis, Dim size, bool interpolates) {
  const Dim old_size = x.size(axis);
  if (size == old_size) return x;
  // Where a centre lies between two pixels, TensorFlow's rounding in float32 decides the nearest.
  const Value steps =
      cast(iota(x.builder(), size), interpolates ? DType::Float64 : DType::Float32) + 0.5;
  const Value place = interpolates ? maximum(steps * old_size / size - 0.5, 0)
                                   : steps * (size_like(steps, old_size) / size);
  const auto pick = [&](Value places) {
    return gather(x, as_table(minimum(places, size_like(places, old_size - 1))), axis);
  };
  const Value lower = cast(place, DType::Int64);
  if (!interpolates) return pick(lower);
  Dims along(x.rank() - axis, Dim(1));
  along[0] = size;
  const Value weights = as_table(cast(place - map(Scalar::Floor, {place}), x.dtype()));
  const Value first = pick(lower);
  return first + (pick(lower + 1) - first) * reshape(weights, along);
}

Datum resize(Call& call) {
  Value x = call.tensor("images");
  const Dims size = call.shape("size");
  if (x.rank() < 3)
    throw call.error("images", "must be [..., height, width, channels], not ", x.shape());
  if (size.size() != 2) throw call.error("size", "must be [height, width], not ", size);
  // Places are worked out in float32, which holds no larger whole numbers.
  constexpr std::int64_t longest = 1 << 24;
  if (!call.builder().require(max(size[0], size[1]) <= longest))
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

#include <cmath>

#include "core/memory.h"
#include "io/images/image.h"
#include "io/images/resampling.h"
#include "ir/composites.h"
#include "ir/composites/resize.h"
#include "ops/library/elementwise.h"
#include "ops/library/host_calls.h"

namespace tsrun {
namespace {

using namespace params;

constexpr DTypeSet pixels = {[](DType t) { return t == DType::UInt8 || t == DType::UInt16; },
                             "uint8 or uint16"};

Datum decode(Call& call) {
  const Value contents = file_contents(call);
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

Value read_images(Call& call) {
  const Value images = call.tensor("images");
  if (images.rank() < 3)
    throw call.error("images", "must be [..., height, width, channels], not ", images.shape());
  return images;
}

Datum resize(Call& call) {
  Value x = read_images(call);
  const Dims size = call.shape("size");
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

Dims read_sides(Call& call) {
  Dims sides = call.shape("size");
  if (sides.empty() || sides.size() > 2)
    throw call.error("size", "must be one number or [height, width], not ", sides);
  return sides;
}

Value resize_pixels(Value images, const Dims& size, PixelFilter filter) {
  Dims shape = images.shape();
  std::ranges::copy(size, shape.end() - 3);
  return host_call("resize_image", {images, images.builder().sizes(size, DType::Int64, {2})},
                   {DType::UInt8, shape}, [filter](const std::vector<Tensor>& given) {
                     const std::span sides = given[1].elements<std::int64_t>();
                     return resample(given[0], sides[0], sides[1], filter);
                   });
}

Value resize_levels(Value images, const Dims& size, PixelFilter filter) {
  using composite::Resize;
  const bool is_nearest = filter == PixelFilter::Nearest;
  const std::int64_t axis = images.rank() - 3;
  const Resize resize{
      {.method = is_nearest                        ? Resize::Method::Nearest
                 : filter == PixelFilter::Bilinear ? Resize::Method::Linear
                                                   : Resize::Method::Cubic,
       .coordinates =
           is_nearest ? Resize::Coordinates::TfHalfPixel : Resize::Coordinates::HalfPixel,
       .rounding = Resize::Rounding::Floor,
       .cubic = -0.5,
       .antialias = true,
       .excludes_outside = true},
      {{axis, images.size(axis), size[0]}, {axis + 1, images.size(axis + 1), size[1]}}};
  return cast(emit_composite({resize}, {widen(images)})[0], images.dtype());
}

Datum resize_image(Call& call) {
  const Value images = read_images(call);
  const auto filter = static_cast<PixelFilter>(
      call.choice("method", {"nearest", "bilinear", "bicubic", "lanczos"}));
  const Dim height = images.size(images.rank() - 3);
  const Dim width = images.size(images.rank() - 2);
  if (!call.builder().require(height >= 1) || !call.builder().require(width >= 1))
    throw call.error("images", "must not be empty, as ", images.shape(), " is");
  Dims size = read_sides(call);
  const Dim shorter = max(min(height, width), 1);
  if (size.size() == 1) size = {size[0] * height / shorter, size[0] * width / shorter};
  if (images.dtype() == DType::UInt8) return resize_pixels(images, size, filter);
  if (filter == PixelFilter::Lanczos) throw call.error("method", "can be lanczos only for uint8");
  return resize_levels(images, size, filter);
}

Value crop_centre(Value x, std::int64_t axis, Dim size) {
  Builder& builder = x.builder();
  const bool cannot_tell = builder.late_sizes() == LateSizes::Unknown && !x.size(axis).is_fixed();
  if (cannot_tell || !builder.expect(x.size(axis) >= size)) {
    Window window = Window::whole(x.shape());
    Dims shape = x.shape();
    shape[axis] = max(shape[axis], size);
    window.start[axis] = (shape[axis] - x.size(axis)) / 2;
    x = embed(x, window, shape, scalar_like(x, 0));
  }
  // Half of what is spare, with a half rounded to the even number.
  const Dim spare = x.size(axis) - size;
  return slice_axis(x, axis, spare / 4 * 2 + max(spare % 4 - 1, 0), size);
}

Datum center_crop(Call& call) {
  const Value images = read_images(call);
  const Dims size = read_sides(call);
  return crop_centre(crop_centre(images, images.rank() - 3, size[0]), images.rank() - 2,
                     size.back());
}

}  // namespace

void add_image_ops(Registry& ops) {
  ops.add({.name = "decode_image",
           .aliases = {"decode_png", "decode_jpeg", "decode_jpg"},
           .doc = "The pixels [height, width, channels] of a PNG, JPEG or WebP file. With 0 "
                  "channels, as many as it has.",
           .params = {tensor("contents", dtypes::strings), integer("channels").otherwise(0),
                      dtype("dtype").otherwise("uint8")},
           .lower = decode,
           .prepares = true},
          {"decode_image(encode_png(cast([[[7]]], uint8)), channels=3)", "[[[7, 7, 7]]]"});
  ops.add({.name = "encode_png",
           .doc = "The bytes of a PNG file of an image [height, width, channels].",
           .params = {tensor("image", pixels), integer("compression").otherwise(-1)},
           .lower = encode},
          {"from_bytes(to_bytes(encode_png(zeros([1, 1, 3], uint8)))[0][1:4])", R"("PNG")"});
  ops.add({.name = "resize",
           .doc = "Resizes images [..., height, width, channels] to a size [height, width]. The "
                  "method is bilinear, which gives floats, or nearest.",
           .params = {tensor("images", dtypes::numbers), integers("size"),
                      text("method").otherwise("bilinear")},
           .lower = resize},
          {"resize([[[0], [4]]], [1, 4])", "[[[0.0], [1.0], [3.0], [4.0]]]"});
  constexpr DTypeSet levels = {[](DType t) { return t == DType::UInt8 || is_float(t); },
                               "uint8 or float"};
  ops.add(
      {.name = "resize_image",
       .doc = "Images [..., height, width, channels] in another size, with antialiasing, as "
              "torchvision's Resize. One number is the new length of the shorter side. The method "
              "is nearest, bilinear or bicubic, or for uint8 also lanczos. uint8 gives the same "
              "pixels as Pillow.",
       .params = {tensor("images", levels), integers("size"), text("method").otherwise("bilinear")},
       .lower = resize_image,
       .prepares = true},
      {"shape(resize_image(zeros([40, 60, 3]), 20))", "[20, 30, 3]"});
  ops.add({.name = "center_crop",
           .doc = "The middle of images [..., height, width, channels], as torchvision's "
                  "CenterCrop. One number gives a square. Smaller images are padded with zeros.",
           .params = {tensor("images", dtypes::numbers), integers("size")},
           .lower = center_crop,
           .prepares = true},
          {"center_crop([[[1], [2], [3], [4]]], [1, 2])", "[[[2], [3]]]"});
}

}  // namespace tsrun

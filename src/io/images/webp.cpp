// WebP through libwebp; declared in image_codecs.h.

#include <webp/decode.h>
#include <webp/demux.h>

#include <limits>

#include "io/images/image_codecs.h"

namespace tsrun {
namespace {

const std::uint8_t* webp_bytes(std::string_view bytes) {
  return reinterpret_cast<const std::uint8_t*>(bytes.data());
}

void check_webp(VP8StatusCode status) {
  if (status == VP8_STATUS_OK) return;
  if (status == VP8_STATUS_OUT_OF_MEMORY) throw std::bad_alloc();
  const bool is_truncated = status == VP8_STATUS_NOT_ENOUGH_DATA;
  throw Error("cannot decode the WebP image: the file is ", is_truncated ? "truncated" : "damaged")
      .hint(is_truncated ? "was a download or a copy cut short?" : "");
}

/// RGB or RGBA.
Tensor decode_colours(std::string_view bytes, const Shape& shape) {
  Tensor image({DType::UInt8, shape});
  WebPDecoderConfig config;
  WebPInitDecoderConfig(&config);
  config.output.colorspace = shape[2] == 4 ? MODE_RGBA : MODE_RGB;
  config.output.is_external_memory = 1;
  config.output.u.RGBA = {image.elements<std::uint8_t>().data(),
                          static_cast<int>(shape[1] * shape[2]), image.bytes()};
  check_webp(WebPDecode(webp_bytes(bytes), bytes.size(), &config));
  return image;
}

template <class Sample>
Tensor from_rgba(const Tensor& rgba, const TensorType& type) {
  constexpr Sample scale = std::numeric_limits<Sample>::max() / 255;
  const std::int64_t channels = type.shape[2];
  Tensor image(type);
  Sample* out = image.elements<Sample>().data();
  for (std::span in = rgba.elements<std::uint8_t>(); !in.empty(); in = in.subspan(4)) {
    if (channels < 3) *out++ = grey_of(in[0], in[1], in[2]) * scale;
    for (int i = 0; i < 3 && channels >= 3; ++i) *out++ = in[i] * scale;
    if (channels % 2 == 0) *out++ = in[3] * scale;
  }
  return image;
}

}  // namespace

Shape webp_shape(std::string_view bytes, int channels) {
  WebPBitstreamFeatures features{};
  check_webp(WebPGetFeatures(webp_bytes(bytes), bytes.size(), &features));
  if (features.has_animation != 0)
    throw Error("this WebP file is an animation").hint("save one of its frames as an image");
  return {features.height, features.width,
          channels != 0             ? channels
          : features.has_alpha != 0 ? 4
                                    : 3};
}

ImageFacts webp_facts(std::string_view bytes) {
  const WebPData data{webp_bytes(bytes), bytes.size()};
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> chunks(WebPDemux(&data),
                                                                    WebPDemuxDelete);
  WebPChunkIterator found{};
  if (!chunks || WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &found) == 0) return {};
  const std::string_view exif(reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size);
  return {DType::UInt8, cat(exif.starts_with(exif_signature) ? "" : exif_signature, exif)};
}

Tensor decode_webp(std::string_view bytes, const TensorType& type) {
  if (type.dtype == DType::UInt8 && type.shape[2] >= 3) return decode_colours(bytes, type.shape);
  const Tensor rgba = decode_colours(bytes, {type.shape[0], type.shape[1], 4});
  return type.dtype == DType::UInt8 ? from_rgba<std::uint8_t>(rgba, type)
                                    : from_rgba<std::uint16_t>(rgba, type);
}

}  // namespace tsrun

#include "io/images/image.h"

#include "io/images/image_codecs.h"

namespace tsrun {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t most_pixel_bytes = std::size_t{8} << 30;

bool has_at(std::string_view bytes, std::size_t at, std::string_view text) {
  return at <= bytes.size() && bytes.substr(at).starts_with(text);
}

std::string_view other_image_kind(std::string_view bytes) {
  if (bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a")) return "GIF";
  if (bytes.starts_with("BM") && has_at(bytes, 15, "\0\0\0"sv)) return "BMP";
  if (bytes.starts_with("II*\0"sv) || bytes.starts_with("MM\0*"sv)) return "TIFF";
  if (has_at(bytes, 4, "ftypheic")) return "HEIC";
  return has_at(bytes, 4, "ftypavif") ? "AVIF" : "";
}

TensorType decoded_type(std::string_view bytes, int channels, DType dtype) {
  if (channels < 0 || channels > 4) {
    throw Error("an image has 1 to 4 channels (or 0 for those stored), not ", channels);
  }
  if (dtype != DType::UInt8 && dtype != DType::UInt16) {
    throw Error("an image is decoded to uint8 or uint16, not ", dtype);
  }
  const Shape shape = codec_for(bytes).shape(bytes, channels);
  const std::size_t most_pixels = most_pixel_bytes / size_of(dtype) / shape[2];
  if (static_cast<std::size_t>(shape[0] * shape[1]) > most_pixels) {
    throw Error("the image claims ", shape[1], " x ", shape[0],
                " pixels, which is more than the limit of ", byte_size(most_pixel_bytes));
  }
  return {dtype, shape};
}

}  // namespace

std::optional<ImageFormat> image_format(std::string_view bytes) {
  // The rest of the signature is left to libpng, which knows what text mode does to it.
  if (bytes.starts_with("\x89PNG")) return ImageFormat::Png;
  if (bytes.starts_with("\xff\xd8\xff")) return ImageFormat::Jpeg;
  if (bytes.starts_with("RIFF") && has_at(bytes, 8, "WEBP")) return ImageFormat::WebP;
  return std::nullopt;
}

void refuse_other_images(std::string_view bytes) {
  const std::string_view kind = other_image_kind(bytes);
  if (kind.empty()) return;
  throw Error("this image is in the ", kind, " format, which is not read")
      .hint("convert it to PNG or JPEG");
}

ImageCodec codec_for(std::string_view bytes) {
  const std::optional<ImageFormat> format = image_format(bytes);
  if (format == ImageFormat::Png) return {png_shape, decode_png, png_facts};
  if (format == ImageFormat::Jpeg) return {jpeg_shape, decode_jpeg, jpeg_facts};
  if (format == ImageFormat::WebP) return {webp_shape, decode_webp, webp_facts};
  refuse_other_images(bytes);
  throw Error("this is not a PNG, JPEG or WebP image: it has ", counted(std::ssize(bytes), "byte"),
              bytes.empty() ? "" : cat(" and starts '", printable(bytes.substr(0, 16)), "'"));
}

Shape image_shape(std::string_view bytes, int channels) {
  return decoded_type(bytes, channels, DType::UInt8).shape;
}

Tensor decode_image(std::string_view bytes, int channels, DType dtype) {
  const TensorType type = decoded_type(bytes, channels, dtype);
  return codec_for(bytes).decode(bytes, type);
}

}  // namespace tsrun

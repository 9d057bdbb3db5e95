// PNG through libpng; declared in image.h and image_codecs.h.

#include <png.h>

#include <cstring>
#include <new>

#include "io/images/image.h"
#include "io/images/image_codecs.h"

namespace tsrun {
namespace {

[[noreturn]] void on_error(png_structp png, png_const_charp cause) {
  static_cast<CodecGuard*>(png_get_error_ptr(png))->fail(cause);
}

/// Warnings are about metadata, not pixels.
void on_warning(png_structp /*png*/, png_const_charp /*cause*/) {}

/// Scales the 8-bit samples that fill the first half of `row` to 16 bits.
void widen(png_bytep row, std::size_t samples) {
  for (std::size_t i = samples; i-- > 0;) row[2 * i] = row[2 * i + 1] = row[i];
}

/// The EXIF data, or nothing. It may follow the pixels, which libpng would have to decode first.
std::string exif_in_png(std::string_view bytes) {
  constexpr std::size_t signature_size = 8;
  constexpr std::size_t frame_size = 12;  // Length and type before the data, and a checksum after.
  bytes.remove_prefix(signature_size);
  while (bytes.size() >= frame_size && bytes.substr(4, 4) != "IEND") {
    const std::size_t size = png_get_uint_32(reinterpret_cast<png_const_bytep>(bytes.data()));
    if (size > bytes.size() - frame_size) break;
    if (bytes.substr(4, 4) == "eXIf") return cat(exif_signature, bytes.substr(8, size));
    bytes.remove_prefix(frame_size + size);
  }
  return {};
}

class PngReader {
 public:
  explicit PngReader(std::string_view bytes)
      : rest_(bytes),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, &guard_, on_error, on_warning)),
        info_(png_create_info_struct(png_)) {}
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Shape read_header(int channels) {
    if (info_ == nullptr) throw std::bad_alloc();
    guard_.run([&] {
      png_set_read_fn(png_, this, take);
      png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
      png_set_crc_action(png_, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
      // Skips all metadata but transparency, and so gamma too.
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_read_info(png_, info_);
    });
    return {png_get_image_height(png_, info_), png_get_image_width(png_, info_),
            channels != 0 ? channels : stored_channels()};
  }

  DType stored_dtype() const {
    return png_get_bit_depth(png_, info_) == 16 ? DType::UInt16 : DType::UInt8;
  }

  Tensor read_pixels(const TensorType& type) {
    guard_.run([&] { check_can_hold(type.shape[0]); });
    Tensor image(type);
    const std::int64_t height = type.shape[0];
    const std::size_t row_size = image.bytes() / height;
    const auto row = [&](std::int64_t y) {
      return reinterpret_cast<png_bytep>(image.data()) + y * row_size;
    };
    const bool widens = type.dtype == DType::UInt16 && png_get_bit_depth(png_, info_) < 16;
    guard_.run([&] {
      ask_for(type.shape[2], type.dtype);
      const int passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
      if (png_get_rowbytes(png_, info_) * (widens ? 2 : 1) != row_size) {
        guard_.fail("its channels cannot be converted");
      }
      for (int pass = 0; pass < passes; ++pass) {
        for (std::int64_t y = 0; y < height; ++y) png_read_row(png_, row(y), nullptr);
      }
      png_read_end(png_, nullptr);
    });
    for (std::int64_t y = 0; widens && y < height; ++y) widen(row(y), row_size / 2);
    return image;
  }

 private:
  static void take(png_structp png, png_bytep out, std::size_t size) {
    auto& reader = *static_cast<PngReader*>(png_get_io_ptr(png));
    if (size > reader.rest_.size()) reader.guard_.fail_at_end();
    std::memcpy(out, reader.rest_.data(), size);
    reader.rest_.remove_prefix(size);
  }

  bool has(int mask) const { return (png_get_color_type(png_, info_) & mask) != 0; }
  bool has_clear_colours() const { return png_get_valid(png_, info_, PNG_INFO_tRNS) != 0; }

  int stored_channels() const {
    if (!has(PNG_COLOR_MASK_PALETTE)) return png_get_channels(png_, info_);
    return has_clear_colours() ? 4 : 3;
  }

  /// Keeps a tiny file from having gigabytes allocated for it.
  void check_can_hold(std::int64_t height) {
    constexpr std::size_t best_deflate_ratio = 1032;
    const std::size_t packed_bytes = png_get_rowbytes(png_, info_) * height;
    if (packed_bytes / best_deflate_ratio > rest_.size()) guard_.fail_at_end();
  }

  void ask_for(std::int64_t channels, DType dtype) {
    png_set_expand(png_);
    const bool has_alpha = has(PNG_COLOR_MASK_ALPHA) || has_clear_colours();
    if (channels % 2 == 0 && !has_alpha) png_set_add_alpha(png_, 0xffff, PNG_FILLER_AFTER);
    if (channels % 2 == 1 && has_alpha) png_set_strip_alpha(png_);
    if (channels >= 3 && !has(PNG_COLOR_MASK_COLOR)) png_set_gray_to_rgb(png_);
    if (channels < 3 && has(PNG_COLOR_MASK_COLOR)) {
      png_set_rgb_to_gray(png_, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
    }
    if (dtype == DType::UInt8) png_set_strip_16(png_);
    if (dtype == DType::UInt16) png_set_swap(png_);
  }

  CodecGuard guard_{"cannot decode the PNG image"};
  std::string_view rest_;
  png_structp png_;
  png_infop info_;
};

class PngWriter {
 public:
  PngWriter()
      : png_(png_create_write_struct(PNG_LIBPNG_VER_STRING, &guard_, on_error, on_warning)),
        info_(png_create_info_struct(png_)) {}
  PngWriter(const PngWriter&) = delete;
  PngWriter& operator=(const PngWriter&) = delete;
  ~PngWriter() { png_destroy_write_struct(&png_, &info_); }

  std::string write(const Tensor& image, std::int64_t channels, int compression) {
    constexpr std::array colour_types = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                         PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
    if (info_ == nullptr) throw std::bad_alloc();
    const std::int64_t height = image.shape()[0];
    const std::size_t row_size = image.bytes() / height;
    guard_.run([&] {
      png_set_write_fn(png_, this, put, [](png_structp) {});
      png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
      png_set_compression_level(png_, compression);
      png_set_IHDR(png_, info_, image.shape()[1], height, 8 * size_of(image.dtype()),
                   colour_types[channels - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                   PNG_FILTER_TYPE_DEFAULT);
      png_write_info(png_, info_);
      png_set_swap(png_);
      for (std::int64_t y = 0; y < height; ++y) {
        png_write_row(png_, reinterpret_cast<png_const_bytep>(image.data()) + y * row_size);
      }
      png_write_end(png_, nullptr);
    });
    return std::move(file_);
  }

 private:
  static void put(png_structp png, png_bytep bytes, std::size_t size) {
    auto& writer = *static_cast<PngWriter*>(png_get_io_ptr(png));
    if (!writer.append(bytes, size)) writer.guard_.fail("out of memory");
  }

  bool append(png_const_bytep bytes, std::size_t size) {
    try {
      file_.append(reinterpret_cast<const char*>(bytes), size);
      return true;
    } catch (const std::bad_alloc&) {
      return false;
    }
  }

  CodecGuard guard_{"cannot encode the PNG image"};
  std::string file_;
  png_structp png_;
  png_infop info_;
};

}  // namespace

Shape png_shape(std::string_view bytes, int channels) {
  return PngReader(bytes).read_header(channels);
}

ImageFacts png_facts(std::string_view bytes) {
  PngReader reader(bytes);
  reader.read_header(0);
  return {reader.stored_dtype(), exif_in_png(bytes)};
}

Tensor decode_png(std::string_view bytes, const TensorType& type) {
  PngReader reader(bytes);
  reader.read_header(0);
  return reader.read_pixels(type);
}

std::string encode_png(const Tensor& image, int compression) {
  if (image.dtype() != DType::UInt8 && image.dtype() != DType::UInt16) {
    throw Error("a PNG image holds uint8 or uint16, not ", image.dtype());
  }
  const Shape& shape = image.shape();
  const std::int64_t channels = shape.size() == 3 ? shape[2] : 1;
  if (shape.size() < 2 || shape.size() > 3 || channels > 4) {
    throw Error("a PNG image is [height, width] or [height, width, 1 to 4 channels], not ", shape);
  }
  if (image.count() == 0 || std::max(shape[0], shape[1]) > PNG_UINT_31_MAX) {
    throw Error("a PNG image cannot have the shape ", shape, ": each size is from 1 to 2^31 - 1");
  }
  if (compression < -1 || compression > 9) {
    throw Error("the compression of a PNG image is from -1 to 9, not ", compression);
  }
  return PngWriter().write(image, channels, compression);
}

}  // namespace tsrun

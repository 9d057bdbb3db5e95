// JPEG through libjpeg; declared in image_codecs.h.

#include <limits>

#include "io/images/image_codecs.h"

// These two need <cstdio> before them, and this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

namespace tsrun {
namespace {

/// Grey or RGB, in the first `colours` places.
using Colour = std::array<unsigned, 3>;

/// Adobe's programs, which write nearly all CMYK files, store the inks inverted.
Colour from_inks(const JSAMPLE* inks, bool inverted, int colours) {
  const auto light = [&](int i) -> unsigned { return inverted ? inks[i] : 255 - inks[i]; };
  Colour rgb;
  for (int i = 0; i < 3; ++i) rgb[i] = light(i) * light(3) / 255;
  if (colours == 1) rgb[0] = grey_of(rgb[0], rgb[1], rgb[2]);
  return rgb;
}

class JpegReader {
 public:
  explicit JpegReader(std::string_view bytes) : bytes_(bytes) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg_); }

  Shape read_header(int channels) {
    guard_.run([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(bytes_.data()), bytes_.size());
      jpeg_save_markers(&jpeg_, JPEG_APP0 + 1, 0xffff);
      jpeg_read_header(&jpeg_, TRUE);
    });
    return {jpeg_.image_height, jpeg_.image_width,
            channels != 0 ? channels : std::min(jpeg_.num_components, 3)};
  }

  std::string exif() const {
    for (jpeg_saved_marker_ptr marker = jpeg_.marker_list; marker; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (data.starts_with(exif_signature)) return std::string(data);
    }
    return {};
  }

  template <class Sample>
  Tensor read_pixels(const TensorType& type) {
    const int channels = static_cast<int>(type.shape[2]);
    jpeg_.dct_method = JDCT_ISLOW;
    if (jpeg_.out_color_space != JCS_CMYK) {
      jpeg_.out_color_space = channels < 3 ? JCS_GRAYSCALE : JCS_RGB;
    }
    guard_.run([&] { check_can_hold(); });
    // First, because what libjpeg allocates is not held to the memory limit.
    Tensor image(type);
    guard_.run([&] { jpeg_start_decompress(&jpeg_); });
    Sample* out = image.elements<Sample>().data();
    const bool is_direct = sizeof(Sample) == 1 && channels == jpeg_.output_components &&
                           jpeg_.out_color_space != JCS_CMYK;
    std::vector<JSAMPLE> scratch(type.shape[1] * jpeg_.output_components);
    for (std::int64_t y = 0; y < type.shape[0]; ++y, out += type.shape[1] * channels) {
      JSAMPROW row = is_direct ? reinterpret_cast<JSAMPROW>(out) : scratch.data();
      guard_.run([&] { jpeg_read_scanlines(&jpeg_, &row, 1); });
      if (!is_direct) convert_row(row, out, channels);
    }
    guard_.run([&] { jpeg_finish_decompress(&jpeg_); });
    return image;
  }

 private:
  /// Keeps a tiny file from having gigabytes allocated for it: Huffman codes take a bit or more for
  /// each block.
  void check_can_hold() {
    std::size_t blocks = 0;
    for (const jpeg_component_info& component : std::span(jpeg_.comp_info, jpeg_.num_components))
      blocks += std::size_t{component.width_in_blocks} * component.height_in_blocks;
    if (jpeg_.arith_code == 0 && blocks / 8 > bytes_.size()) guard_.fail_at_end();
  }

  template <class Sample>
  void convert_row(const JSAMPLE* in, Sample* out, int channels) const {
    constexpr Sample full = std::numeric_limits<Sample>::max();
    const int colours = channels < 3 ? 1 : 3;
    for (JDIMENSION x = 0; x < jpeg_.output_width; ++x, in += jpeg_.output_components) {
      Colour colour{};
      std::copy_n(in, colours, colour.begin());
      if (jpeg_.out_color_space == JCS_CMYK) {
        colour = from_inks(in, jpeg_.saw_Adobe_marker != 0, colours);
      }
      for (int i = 0; i < colours; ++i) *out++ = colour[i] * (full / 255);
      if (channels > colours) *out++ = full;
    }
  }

  [[noreturn]] static void on_error(j_common_ptr jpeg) {
    CodecGuard& guard = static_cast<JpegReader*>(jpeg->client_data)->guard_;
    if (jpeg->err->msg_code == JWRN_JPEG_EOF) guard.fail_at_end();
    std::array<char, JMSG_LENGTH_MAX> cause{};
    jpeg->err->format_message(jpeg, cause.data());
    guard.fail(cause.data());
  }

  /// After most warnings libjpeg would go on, and make up the pixels that it lacks.
  static void on_message(j_common_ptr jpeg, int level) {
    if (level < 0 && !static_cast<JpegReader*>(jpeg->client_data)->is_harmless()) on_error(jpeg);
  }

  /// Whether the warning is about a quirk of some cameras that leaves the pixels whole.
  bool is_harmless() const {
    const int code = errors_.msg_code;
    if (code != JWRN_EXTRANEOUS_DATA) return code == JWRN_JFIF_MAJOR || code == JWRN_NOT_SEQUENTIAL;
    // Bytes left over after a scan mean that it was misread, unless they are padding.
    const std::string_view read = bytes_.substr(0, bytes_.size() - jpeg_.src->bytes_in_buffer);
    return jpeg_.input_scan_number == 0 || (read.ends_with('\0') && !read.ends_with(stuffed_byte));
  }

  static constexpr std::string_view stuffed_byte{"\xff\0", 2};

  CodecGuard guard_{"cannot decode the JPEG image"};
  std::string_view bytes_;
  jpeg_error_mgr errors_{};
  jpeg_decompress_struct jpeg_{};
};

}  // namespace

Shape jpeg_shape(std::string_view bytes, int channels) {
  return JpegReader(bytes).read_header(channels);
}

ImageFacts jpeg_facts(std::string_view bytes) {
  JpegReader reader(bytes);
  reader.read_header(0);
  return {DType::UInt8, reader.exif()};
}

Tensor decode_jpeg(std::string_view bytes, const TensorType& type) {
  JpegReader reader(bytes);
  reader.read_header(0);
  return type.dtype == DType::UInt8 ? reader.read_pixels<std::uint8_t>(type)
                                    : reader.read_pixels<std::uint16_t>(type);
}

}  // namespace tsrun

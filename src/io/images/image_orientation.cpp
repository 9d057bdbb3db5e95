// Turning an image as its EXIF data says; declared in image.h.

#include <libexif/exif-data.h>

#include "io/images/image.h"
#include "io/images/image_codecs.h"
#include "io/shared_library.h"

namespace tsrun {
namespace {

struct Libexif {
  SharedLibrary library{"libexif.so.12", "libexif12"};
  TSRUN_IMPORT(exif_data_new_from_data);
  TSRUN_IMPORT(exif_data_unref);
  TSRUN_IMPORT(exif_data_get_byte_order);
  TSRUN_IMPORT(exif_content_get_entry);
  TSRUN_IMPORT(exif_format_get_size);
  TSRUN_IMPORT(exif_get_short);
  TSRUN_IMPORT(exif_get_long);
};

/// From 1, which is upright, to 8. Like viewers, it takes damaged data for upright.
int orientation_in(const std::string& exif) {
  if (exif.empty()) return 1;
  static const Libexif api;
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      api.exif_data_new_from_data(reinterpret_cast<const unsigned char*>(exif.data()), exif.size()),
      api.exif_data_unref);
  if (!data) throw std::bad_alloc();
  const ExifEntry* entry = api.exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->size < api.exif_format_get_size(entry->format)) return 1;
  const ExifByteOrder order = api.exif_data_get_byte_order(data.get());
  const ExifLong value = entry->format == EXIF_FORMAT_SHORT ? api.exif_get_short(entry->data, order)
                         : entry->format == EXIF_FORMAT_LONG ? api.exif_get_long(entry->data, order)
                                                             : 1;
  return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
}

Tensor turned(const Tensor& stored, int orientation) {
  const std::int64_t height = stored.shape()[0];
  const std::int64_t width = stored.shape()[1];
  // Whether the stored rows become columns, and whether either stored axis runs backwards.
  const bool transposes = orientation >= 5;
  const bool flips_rows =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool flips_columns = orientation == 2 || orientation == 3 || orientation >= 7;
  Tensor upright({stored.dtype(),
                  {transposes ? width : height, transposes ? height : width, stored.shape()[2]}});
  const std::size_t pixel_size = stored.shape()[2] * size_of(stored.dtype());
  const std::byte* pixel = stored.data();
  for (std::int64_t row = 0; row < height; ++row) {
    for (std::int64_t column = 0; column < width; ++column, pixel += pixel_size) {
      const std::int64_t y = flips_rows ? height - 1 - row : row;
      const std::int64_t x = flips_columns ? width - 1 - column : column;
      const std::int64_t place = transposes ? x * height + y : y * width + x;
      std::copy_n(pixel, pixel_size, upright.data() + place * pixel_size);
    }
  }
  return upright;
}

}  // namespace

Tensor decode_upright(std::string_view bytes, int channels) {
  const ImageFacts facts = codec_for(bytes).facts(bytes);
  const Tensor stored = decode_image(bytes, channels, facts.dtype);
  const int orientation = orientation_in(facts.exif);
  return orientation == 1 ? stored : turned(stored, orientation);
}

}  // namespace tsrun

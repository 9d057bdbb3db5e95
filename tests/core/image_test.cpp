#include "io/images/image.h"

#include <cmath>

#include "io/document/base64.h"
#include "io/images/resampling.h"
#include "io/tensors/compression.h"
#include "io/tensors/tensor_files.h"
#include "tests/support/files.h"
#include "tests/support/tensors.h"

namespace tsrun {
namespace {

using namespace std::string_view_literals;

/// Two pixels of RGB (200, 100, 50).
constexpr std::string_view progressive_jpeg =
    "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB"
    "AQEBAQEBAQEBAQEBAQEBAQEBAQH/2wBDAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB"
    "AQEBAQEBAQEBAQEBAQEBAQEBAQH/wgARCAABAAIDASIAAhEBAxEB/8QAFQABAQAAAAAAAAAAAAAAAAAAAAX/xAAUAQEA"
    "AAAAAAAAAAAAAAAAAAAI/9oADAMBAAIQAxAAAAGeCu2P/8QAFBABAAAAAAAAAAAAAAAAAAAAAP/aAAgBAQABBQJ//8QA"
    "FBEBAAAAAAAAAAAAAAAAAAAAAP/aAAgBAwEBPwF//8QAFBEBAAAAAAAAAAAAAAAAAAAAAP/aAAgBAgEBPwF//8QAFBAB"
    "AAAAAAAAAAAAAAAAAAAAAP/aAAgBAQAGPwJ//8QAFBABAAAAAAAAAAAAAAAAAAAAAP/aAAgBAQABPyF//9oADAMBAAIA"
    "AwAAABAD/8QAFBEBAAAAAAAAAAAAAAAAAAAAAP/aAAgBAwEBPxB//8QAFBEBAAAAAAAAAAAAAAAAAAAAAP/aAAgBAgEB"
    "PxB//8QAFBABAAAAAAAAAAAAAAAAAAAAAP/aAAgBAQABPxB//9k=";
/// Two pixels of CMYK (0, 102, 255, 51).
constexpr std::string_view cmyk_jpeg =
    "/9j/7gAOQWRvYmUAZAAAAAAA/9sAQwABAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB"
    "AQEBAQEBAQEBAQEBAQEBAQEB/8AAFAgAAQACBEMRAE0RAFkRAEsRAP/EABYAAQEBAAAAAAAAAAAAAAAAAAoIC//EABQQ"
    "AQAAAAAAAAAAAAAAAAAAAAD/2gAOBEMATQBZAEsAAD8Afwshn/kwP//Z";

std::string big_endian(std::uint32_t value) {
  value = __builtin_bswap32(value);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string chunk(std::string_view type, std::string_view data) {
  return cat(big_endian(data.size()), type, data, big_endian(checksum({type, data})));
}

struct Png {
  std::uint32_t width = 1;
  std::uint32_t height = 1;
  char depth = 8;
  char colour_type = 0;
  char interlace = 0;
  std::string_view rows;  ///< Each starts with the byte of its filter.
  std::string chunks;

  std::string file() const {
    const std::string header =
        cat(big_endian(width), big_endian(height), depth, colour_type, "\0\0"sv, interlace);
    return cat("\x89PNG\r\n\x1a\n", chunk("IHDR", header), chunks,
               chunk("IDAT", deflate_zlib(rows)), chunk("IEND", ""));
  }
};

std::string decoded(std::string_view file, int channels = 0, DType dtype = DType::UInt8) {
  const Tensor image = decode_image(file, channels, dtype);
  CHECK(image_shape(file, channels) == image.shape());
  return summary(image);
}

TEST_CASE("PNG channels and depths are converted") {
  const Png rgb{.colour_type = 2, .rows = "\0\xc8\x64\x32"sv};
  CHECK(decoded(rgb.file()) == "uint8[1, 1, 3] [[[200, 100, 50]]]");
  CHECK(decoded(rgb.file(), 1) == "uint8[1, 1, 1] [[[124]]]");
  CHECK(decoded(rgb.file(), 2) == "uint8[1, 1, 2] [[[124, 255]]]");
  CHECK(decoded(rgb.file(), 4, DType::UInt16) ==
        "uint16[1, 1, 4] [[[51400, 25700, 12850, 65535]]]");
  Png with_gamma = rgb;
  with_gamma.chunks = chunk("gAMA", big_endian(45455));
  CHECK(decoded(with_gamma.file(), 1) == decoded(rgb.file(), 1));

  const std::string deep = Png{.depth = 16, .rows = "\0\x12\xff"sv}.file();
  CHECK(decoded(deep, 0, DType::UInt16) == "uint16[1, 1, 1] [[[4863]]]");
  CHECK(decoded(deep, 3) == "uint8[1, 1, 3] [[[18, 18, 18]]]");
  CHECK(decoded(Png{.width = 3, .depth = 2, .rows = "\0\x1c"sv}.file(), 2) ==
        "uint8[1, 3, 2] [[[0, 255], [85, 255], [255, 255]]]");
  CHECK(decoded(Png{.width = 2, .height = 2, .interlace = 1, .rows = "\0\1\0\2\0\3\4"sv}.file()) ==
        "uint8[2, 2, 1] [[[1], [2]], [[3], [4]]]");
}

TEST_CASE("a palette gives RGB, and RGBA if it has transparency") {
  Png png{.width = 2, .depth = 1, .colour_type = 3, .rows = "\0\x40"sv};
  png.chunks = chunk("PLTE", "\1\2\3\4\5\6");
  CHECK(decoded(png.file()) == "uint8[1, 2, 3] [[[1, 2, 3], [4, 5, 6]]]");
  png.chunks += chunk("tRNS", "\7");
  CHECK(decoded(png.file()) == "uint8[1, 2, 4] [[[1, 2, 3, 7], [4, 5, 6, 255]]]");
  CHECK(decoded(png.file(), 3) == "uint8[1, 2, 3] [[[1, 2, 3], [4, 5, 6]]]");
}

TEST_CASE("JPEG is decoded to any channels") {
  const std::string rgb = *from_base64(progressive_jpeg);
  CHECK(decoded(rgb) == "uint8[1, 2, 3] [[[200, 100, 50], [200, 100, 50]]]");
  CHECK(decoded(rgb, 2, DType::UInt16) == "uint16[1, 2, 2] [[[31868, 65535], [31868, 65535]]]");
  const std::string cmyk = *from_base64(cmyk_jpeg);
  CHECK(decoded(cmyk) == "uint8[1, 2, 3] [[[204, 122, 0], [204, 122, 0]]]");
  CHECK(decoded(cmyk, 4) == "uint8[1, 2, 4] [[[204, 122, 0, 255], [204, 122, 0, 255]]]");
  CHECK(decoded(cmyk, 1) == "uint8[1, 2, 1] [[[133], [133]]]");
}

TEST_CASE("a damaged image is an error") {
  const std::string png = Png{.rows = "\0\7"sv}.file();
  for (const std::string& whole : {png, *from_base64(progressive_jpeg), *from_base64(cmyk_jpeg)}) {
    for (std::size_t size = 4; size < whole.size(); ++size) {
      check_says(error_of([&] { decode_image(whole.substr(0, size)); }), "truncated");
    }
  }
  for (std::size_t at = 0; at < png.size(); ++at) {
    std::string changed = png;
    changed[at] = static_cast<char>(changed[at] ^ 1);
    CHECK_THROWS_AS(decode_image(changed), Error);
  }
  std::string short_scan = *from_base64(cmyk_jpeg);
  short_scan.erase(short_scan.size() - 6, 4);
  check_says(error_of([&] { decode_image(short_scan); }), "premature end");

  check_says(error_of([] { image_shape(Png{.width = 1 << 30, .height = 9}.file(), 0); }),
             "more than the limit of 8");
  check_says(error_of([] { decode_image(Png{.width = 90000, .height = 90000}.file()); }),
             "truncated");
  check_says(error_of([&] { decode_image(png, 5); }), "1 to 4 channels");
  check_says(error_of([&] { decode_image(png, 0, DType::Float32); }), "uint8 or uint16");
}

TEST_CASE("encode_png keeps every sample") {
  const std::vector<std::uint16_t> samples = {1, 258, 65535, 0, 9, 700, 3, 4};
  for (const std::int64_t channels : {1, 2, 3, 4}) {
    const Tensor deep = Tensor::of<std::uint16_t>({2, 1, channels}, samples);
    CHECK(identical(decode_image(encode_png(deep, 9), 0, DType::UInt16), deep));
  }
  const Tensor grey = Tensor::of<std::uint8_t>({1, 2}, {3, 250});
  CHECK(decoded(encode_png(grey, 0)) == "uint8[1, 2, 1] [[[3], [250]]]");
  check_says(error_of([&] { encode_png(grey, 10); }), "from -1 to 9");
  check_says(error_of([] { encode_png(Tensor({DType::UInt8, {0, 2}})); }), "[0, 2]");
}

TEST_CASE("an image file gives all 16 bits, which 8 cannot take") {
  const TempDir dir;
  const Tensor deep = Tensor::of<std::uint16_t>({2, 1, 1}, {258, 65535});
  write_tensors(dir.path("a.png"), {{"a", deep}});
  const Literal image = read_tensor(dir.path("a.png"));
  CHECK(identical(image.tensor, deep));
  check_says(error_of([&] { convert(image, DType::UInt8); }), "16 bits a sample");
}

TEST_CASE("an image file stands as its EXIF orientation says, but not for decode_image") {
  const auto exif = [](char orientation) {
    return cat("MM\0*\0\0\0\x08\0\1\x01\x12\0\3\0\0\0\1\0"sv, orientation, "\0\0\0\0\0\0"sv);
  };
  const std::vector<std::string> upright = {"[[1, 2, 3], [4, 5, 6]]",   "[[3, 2, 1], [6, 5, 4]]",
                                            "[[6, 5, 4], [3, 2, 1]]",   "[[4, 5, 6], [1, 2, 3]]",
                                            "[[1, 4], [2, 5], [3, 6]]", "[[4, 1], [5, 2], [6, 3]]",
                                            "[[6, 3], [5, 2], [4, 1]]", "[[3, 6], [2, 5], [1, 4]]"};
  for (char orientation = 1; orientation <= 8; ++orientation) {
    const Png png{.width = 3,
                  .height = 2,
                  .rows = "\0\1\2\3\0\4\5\6"sv,
                  .chunks = chunk("eXIf", exif(orientation))};
    const Tensor image = decode_upright(png.file());
    CHECK(summary(image.reshaped({image.shape()[0], image.shape()[1]}))
              .ends_with(upright[orientation - 1]));
    std::string trailing = Png{.width = 3, .height = 2, .rows = png.rows}.file();
    trailing.insert(trailing.size() - chunk("IEND", "").size(), png.chunks);
    CHECK(summary(decode_upright(trailing)) == summary(image));
  }
  std::string jpeg = *from_base64(progressive_jpeg);
  jpeg.insert(2, cat("\xff\xe1\0\x22"sv, "Exif\0\0"sv, exif(6)));
  const TempDir dir;
  CHECK(read_tensor(dir.write("a.jpg", jpeg)).tensor.shape() == Shape{2, 1, 3});
  CHECK(decode_image(jpeg).shape() == Shape{1, 2, 3});
}

TEST_CASE("tensors are written as pictures, and images are read as tensors") {
  const TempDir dir;
  const auto levels = [&](const Tensor& tensor) {
    write_tensors(dir.path("a.png"), {{"a", tensor}});
    const Tensor image = read_tensor(dir.path("a.png")).tensor;
    return summary(image.reshaped({image.count()}));
  };
  CHECK(levels(Tensor::of<float>({1, 1, 1, 3}, {0.2F, 0.4F, NAN})) == "uint8[3] [51, 102, 0]");
  CHECK(levels(Tensor::of<double>({2, 2}, {-1, 0, 4, INFINITY})) == "uint8[4] [0, 51, 255, 255]");
  CHECK(levels(Tensor::of<std::int32_t>({1, 2}, {1, 200})) == "uint8[2] [1, 200]");
  CHECK(levels(Tensor::of<std::int32_t>({1, 3}, {0, 200, 1000})) == "uint8[3] [0, 51, 255]");
  CHECK(levels(Tensor::of<bool>({2, 1}, {true, false})) == "uint8[2] [255, 0]");
  check_says(error_of([&] { levels(Tensor::zeros({DType::Float32, {3, 8, 8}})); }), "transpose");

  CHECK(read_tensors(dir.write("photo", *from_base64(cmyk_jpeg)))[0].literal.tensor.shape() ==
        Shape{1, 2, 3});
  check_says(error_of([&] { read_tensor(dir.write("b.png", "GIF89a")); }), "in the GIF format");
  check_says(error_of([] { decode_image("RIFF1234WEBP"); }), "cannot decode the WebP image");
}

TEST_CASE("WebP is decoded, and turned as its EXIF orientation says") {
  const std::string plain =
      *from_base64("UklGRiAAAABXRUJQVlA4TBQAAAAvAQAAEA8wgPs//y/7Dy1UIKL/AQ==");
  const std::string turned = *from_base64(
      "UklGRlQAAABXRUJQVlA4WAoAAAAYAAAAAQAAAAAAVlA4TBQAAAAvAQAAEA8wgPs//y/7Dy1UIKL/"
      "AUVYSUYaAAAATU0AKgAAAAgAAQESAAMAAAABAAYAAAAAAAA=");
  const auto levels = [](const Tensor& image) {
    const Tensor numbers = convert(image, DType::Int64);
    return Ints(numbers.elements<std::int64_t>().begin(), numbers.elements<std::int64_t>().end());
  };
  CHECK(levels(decode_image(plain)) == Ints{255, 0, 0, 255, 0, 128, 255, 100});
  CHECK(levels(decode_image(plain, 3)) == Ints{255, 0, 0, 0, 128, 255});
  CHECK(levels(decode_image(plain, 2, DType::UInt16)) ==
        Ints{76 * 257, 65535, 104 * 257, 100 * 257});
  CHECK(decode_upright(turned).shape() == Shape{2, 1, 4});
  for (std::size_t size = 12; size + 2 < plain.size(); ++size)
    CHECK_THROWS_AS(decode_image(plain.substr(0, size)), Error);
}

TEST_CASE("resampling gives the pixels that Pillow gives") {
  const Tensor image = Tensor::of<std::uint8_t>(
      {3, 5, 1}, {0, 50, 250, 90, 10, 200, 30, 0, 255, 70, 9, 99, 199, 20, 0});
  const auto pixels = [&](std::int64_t height, std::int64_t width, PixelFilter filter, int count) {
    const Tensor resized = resample(image, height, width, filter);
    return Ints(resized.elements<std::uint8_t>().begin(),
                resized.elements<std::uint8_t>().begin() + count);
  };
  CHECK(pixels(2, 3, PixelFilter::Nearest, 6) == Ints{0, 250, 10, 9, 199, 0});
  CHECK(pixels(3, 7, PixelFilter::Nearest, 7) == Ints{0, 50, 50, 250, 90, 90, 10});
  CHECK(pixels(2, 3, PixelFilter::Bilinear, 6) == Ints{61, 130, 83, 78, 109, 62});
  CHECK(pixels(3, 7, PixelFilter::Bilinear, 7) == Ints{0, 29, 107, 250, 136, 56, 10});
  CHECK(pixels(2, 3, PixelFilter::Bicubic, 6) == Ints{59, 134, 88, 79, 110, 62});
  CHECK(pixels(3, 7, PixelFilter::Bicubic, 7) == Ints{0, 15, 107, 250, 140, 44, 5});
  CHECK(pixels(2, 3, PixelFilter::Lanczos, 6) == Ints{56, 135, 96, 80, 109, 65});
  CHECK(pixels(3, 7, PixelFilter::Lanczos, 7) == Ints{1, 1, 119, 250, 157, 30, 8});
}

}  // namespace
}  // namespace tsrun

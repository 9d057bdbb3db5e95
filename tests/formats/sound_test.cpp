#include "io/sound/sound.h"

#include <cmath>
#include <numbers>

#include "tests/support/files.h"

namespace tsrun {
namespace {

/// A tenth of a second, in the first of two channels.
Tensor tone(double hertz, std::int64_t rate) {
  Tensor samples = Tensor::zeros({DType::Float32, {rate / 10, 2}});
  for (std::int64_t i = 0; i < rate / 10; ++i) {
    const double turns = hertz * static_cast<double>(i) / static_cast<double>(rate);
    samples.elements<float>()[2 * i] =
        static_cast<float>(std::sin(2 * std::numbers::pi * turns) / 2);
  }
  return samples;
}

TEST_CASE("a WAV file gives back its samples, clipped to 16 bits") {
  const std::string wav =
      encode_wav(Tensor::of<float>({1, 1, 4}, {0.25F, -1, 7, -HUGE_VALF}), 8000);
  CHECK(wav.size() == 44 + 8);
  CHECK(sample_rate_of(wav) == 8000);
  CHECK(identical(decode_sound(wav), Tensor::of<float>({4, 1}, {0.25F, -1, 1 - 0x1p-15F, -1})));
  CHECK(decode_sound(wav, {}, 2).shape() == Shape{4, 2});
  CHECK(decode_sound(encode_wav(Tensor::zeros({DType::Int16, {0}}), 8000), 16000).shape() ==
        Shape{0, 1});
}

TEST_CASE("resampling keeps a tone near the top of the new range, and drops one above it") {
  const Tensor low = decode_sound(encode_wav(tone(7000, 44100), 44100), 16000, 1);
  const Tensor high = decode_sound(encode_wav(tone(12000, 44100), 44100), 16000, 1);
  const Tensor wanted = tone(7000, 16000);
  REQUIRE(low.shape() == Shape{1600, 1});
  for (std::int64_t i = 400; i < 1200; i += 7) {
    CHECK(std::abs(low.number_at(i) - wanted.number_at(2 * i) / 2) < 1e-3);
    CHECK(std::abs(high.number_at(i)) < 1e-4);
  }
}

TEST_CASE("a sound that is cut short is refused, but not one that was written to a pipe") {
  std::string wav = encode_wav(tone(440, 8000), 8000);
  check_says(error_of([&] { decode_sound(wav.substr(0, 1000)); }), "truncated");
  for (const std::size_t length_at : {4, 40}) wav.replace(length_at, 4, "\xff\xff\xff\xff");
  CHECK(decode_sound(wav).shape() == Shape{800, 2});
}

TEST_CASE("an AU file is held to its length too") {
  using namespace std::string_literals;
  const std::string au =
      ".snd\0\0\0\x18\0\0\0\x50\0\0\0\3\0\0\x1f\x40\0\0\0\1"s + std::string(80, '\x40');
  CHECK(decode_sound(au).shape() == Shape{40, 1});
  check_says(error_of([&] { decode_sound(au.substr(0, 60)); }), "truncated");
}

TEST_CASE("what is no sound is refused") {
  check_says(error_of([] { decode_sound("ID3,name\n1,2\n"); }), "this is not a WAV");
  check_says(error_of([] { decode_sound("    ftypM4A mp42"); }), "M4A are not read");
  check_says(error_of([] { decode_sound(encode_wav(tone(1, 80), 80), {}, 3); }),
             "cannot mix 2 channels to 3");
  check_says(error_of([] {
               encode_wav(Tensor::zeros({DType::Float32, {2, 900}}), 8000);
             }),
             "transpose");
  check_says(error_of([] { encode_wav(Tensor::of<float>({2}, {0, NAN}), 8000); }), "NaN");
}

}  // namespace
}  // namespace tsrun

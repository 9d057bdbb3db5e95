#include "io/sound/sound.h"

#include <soxr.h>

#include <array>
#include <bit>
#include <cmath>
#include <mutex>
#include <numeric>

#include "core/convert.h"
#include "core/error.h"
#include "core/memory.h"
#include "io/sound/sound_file.h"

namespace tsrun {
namespace {

using namespace std::string_view_literals;

struct Soxr {
  SharedLibrary library{"libsoxr.so.0", "libsoxr0"};
  TSRUN_IMPORT(soxr_quality_spec);
  TSRUN_IMPORT(soxr_oneshot);
};

/// Frames of `channels` samples each.
struct Frames {
  std::vector<float> samples;
  std::int64_t channels;

  std::int64_t count() const { return std::ssize(samples) / channels; }
};

template <class T>
std::uint64_t number_at(std::string_view bytes, std::size_t at, std::endian order) {
  std::array<char, sizeof(T)> digits{};
  if (at < bytes.size()) bytes.copy(digits.data(), digits.size(), at);
  if (order != std::endian::native) std::ranges::reverse(digits);
  return std::bit_cast<T>(digits);
}

/// The least length that the header of an uncompressed file promises. Writers differ on whether it
/// counts the eight bytes before it, and one that writes to a pipe gives about 2 or 4 GiB.
std::uint64_t promised_length(std::string_view bytes) {
  if (bytes.starts_with("RF64")) {
    const std::uint64_t stated = number_at<std::uint64_t>(bytes, 20, std::endian::little);
    return stated != UINT64_MAX ? stated : 0;
  }
  const std::uint64_t stated =
      bytes.starts_with("RIFF")   ? number_at<std::uint32_t>(bytes, 4, std::endian::little)
      : bytes.starts_with("FORM") ? number_at<std::uint32_t>(bytes, 4, std::endian::big)
      : bytes.starts_with(".snd") ? number_at<std::uint32_t>(bytes, 8, std::endian::big)
                                  : 0;
  constexpr std::uint64_t unknown_from = 0x7f000000;
  return stated < unknown_from ? stated : 0;
}

/// The first page of an Ogg stream, or the frame in which an MP3 encoder gives the length.
std::size_t count_stream_starts(std::string_view bytes, int format) {
  const auto count = [&](std::string_view mark) {
    std::size_t found = 0;
    for (std::size_t at = bytes.find(mark); at < bytes.size(); at = bytes.find(mark, at + 1))
      ++found;
    return found;
  };
  return format == SF_FORMAT_OGG    ? count("OggS\0\2"sv)
         : format == SF_FORMAT_MPEG ? count("\0\0Xing\0\0\0"sv) + count("\0\0Info\0\0\0"sv)
                                    : 0;
}

/// libsndfile reads what there is of a file, and only the first of several streams.
void check_whole(std::string_view bytes, const SF_INFO& info, std::int64_t frames) {
  const int format = info.format & SF_FORMAT_TYPEMASK;
  const std::size_t streams = count_stream_starts(bytes, format);
  if (streams > 1) {
    throw Error("cannot decode the sound: the file joins ", streams, " streams")
        .hint("make them one, as with: ffmpeg -i IN OUT.wav");
  }
  const bool knows_length =
      streams == 1 || (format == SF_FORMAT_FLAC && info.frames != SF_COUNT_MAX);
  // Some writers leave out a last byte that only pads.
  if (promised_length(bytes) > bytes.size() + 1 || (knows_length && frames < info.frames)) {
    throw Error("cannot decode the sound: the file is truncated or damaged")
        .hint("was a download or a copy cut short?");
  }
}

void check_sound(std::string_view bytes) {
  if (is_sound(bytes)) return;
  const bool is_mp4 = bytes.size() > 8 && bytes.substr(4).starts_with("ftyp");
  throw Error("this is not a WAV, FLAC, Ogg, MP3, AIFF, CAF or AU file: it has ",
              counted(std::ssize(bytes), "byte"),
              bytes.empty() ? "" : cat(" and starts '", printable(bytes.substr(0, 16)), "'"))
      .hint(is_mp4 ? "MP4 and M4A are not read; convert it, as with: ffmpeg -i IN OUT.wav" : "");
}

Frames read_frames(const SoundFile& file) {
  Frames frames{{}, file.info().channels};
  // The header's count may be a guess, or false.
  for (sf_count_t block = 4096, read = block; read > 0;) {
    const std::size_t size = frames.samples.size();
    check_room_for(size * sizeof(float));
    frames.samples.resize(size + block * frames.channels);
    read = sndfile().sf_readf_float(file.handle(), &frames.samples[size], block);
    if (sndfile().sf_error(file.handle()) != SF_ERR_NO_ERROR)
      throw Error("cannot decode the sound: ", sndfile().sf_strerror(file.handle()));
    frames.samples.resize(size + read * frames.channels);
  }
  return frames;
}

Frames mixed(Frames frames, std::int64_t channels) {
  if (channels == frames.channels) return frames;
  if (channels != 1 && frames.channels != 1) {
    throw Error("cannot mix ", frames.channels, " channels to ", channels)
        .hint("mix them to 1, or keep them all");
  }
  check_room_for(frames.count() * channels * sizeof(float));
  Frames mix{{}, channels};
  mix.samples.reserve(frames.count() * channels);
  for (auto at = frames.samples.begin(); at != frames.samples.end(); at += frames.channels) {
    const float total = std::accumulate(at, at + frames.channels, 0.0F);
    mix.samples.insert(mix.samples.end(), channels, total / static_cast<float>(frames.channels));
  }
  return mix;
}

Frames resampled(Frames frames, double from, double to) {
  if (from == to || frames.count() == 0) return frames;
  constexpr int most_ratio = 1000;
  if (std::max(from / to, to / from) > most_ratio)
    throw Error("cannot resample from ", from, " to ", to, " Hz: the limit is a factor of ",
                most_ratio);
  std::size_t count = std::llround(static_cast<double>(frames.count()) * to / from) + 1;
  check_room_for(count * frames.channels * sizeof(float));
  Frames result{std::vector<float>(count * frames.channels), frames.channels};
  static const Soxr soxr;
  const soxr_quality_spec_t quality = soxr.soxr_quality_spec(SOXR_HQ, 0);
  // Its tables for the Fourier transform are shared, and their lock is made on first use.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const soxr_error_t failure =
      soxr.soxr_oneshot(from, to, frames.channels, frames.samples.data(), frames.count(), nullptr,
                        result.samples.data(), count, &count, nullptr, &quality, nullptr);
  if (failure != nullptr) throw Error("cannot resample the sound: ", failure);
  result.samples.resize(count * frames.channels);
  return result;
}

std::int64_t channels_in(const Tensor& samples) {
  Shape shape = samples.shape();
  while (shape.size() > 1 && shape[0] == 1) shape.erase(shape.begin());
  if (shape.size() == 1) return 1;
  if (shape.size() == 2 && shape[1] >= 1 && shape[1] <= most_sound_channels) return shape[1];
  throw Error("cannot write ", samples.type(),
              " as sound: it must be [samples] or [samples, channels]")
      .hint(shape.size() == 2 ? "if the channels come first, transpose them to the last axis" : "");
}

Tensor as_pcm(const Tensor& samples) {
  if (samples.dtype() == DType::Int16) return samples;
  if (!is_float(samples.dtype()))
    throw Error("cannot write ", samples.dtype(), " as sound: it must be float or int16");
  const Tensor floats = convert(samples, DType::Float32);
  Tensor pcm({DType::Int16, samples.shape()});
  for (std::size_t i = 0; std::int16_t & level : pcm.elements<std::int16_t>()) {
    const float sample = floats.elements<float>()[i++];
    if (std::isnan(sample)) throw Error("cannot write NaN as sound: see sample ", i - 1);
    level = static_cast<std::int16_t>(std::lrint(std::clamp(sample * 32768, -32768.0F, 32767.0F)));
  }
  return pcm;
}

}  // namespace

bool is_sound(std::string_view bytes) {
  if (bytes.size() < 12) return false;
  const std::string_view kind = bytes.substr(8, 4);
  const bool is_mp3 = (bytes[0] == '\xff' && (bytes[1] & 0xe6) == 0xe2) ||
                      (bytes.starts_with("ID3") && bytes[3] >= 2 && bytes[3] <= 4);
  return is_mp3 || ((bytes.starts_with("RIFF") || bytes.starts_with("RF64")) && kind == "WAVE") ||
         (bytes.starts_with("FORM") && kind.starts_with("AIF")) ||
         std::ranges::any_of(
             std::array{"fLaC\0"sv, "fLaC\x80"sv, "OggS\0"sv, "caff\0"sv, ".snd\0"sv},
             [&](std::string_view start) { return bytes.starts_with(start); });
}

std::int64_t sample_rate_of(std::string_view bytes) {
  check_sound(bytes);
  return SoundFile(bytes).info().samplerate;
}

Tensor decode_sound(std::string_view bytes, std::optional<std::int64_t> sample_rate,
                    std::optional<std::int64_t> channels) {
  check_sound(bytes);
  const SoundFile file(bytes);
  const SF_INFO& info = file.info();
  Frames frames = read_frames(file);
  check_whole(bytes, info, frames.count());
  frames = resampled(mixed(std::move(frames), channels.value_or(info.channels)), info.samplerate,
                     static_cast<double>(sample_rate.value_or(info.samplerate)));
  return Tensor::of({frames.count(), frames.channels}, frames.samples);
}

std::string encode_wav(const Tensor& samples, std::int64_t sample_rate) {
  const std::int64_t channels = channels_in(samples);
  const Tensor pcm = as_pcm(samples);
  constexpr std::size_t header_bytes = 128;
  if (pcm.bytes() > UINT32_MAX - header_bytes) throw Error("a WAV file holds at most 4 GiB");
  std::string bytes;
  bytes.reserve(pcm.bytes() + header_bytes);  // Nothing may throw within the library.
  {
    const SoundFile file(bytes, {.samplerate = static_cast<int>(sample_rate),
                                 .channels = static_cast<int>(channels),
                                 .format = SF_FORMAT_WAV | SF_FORMAT_PCM_16});
    sndfile().sf_writef_short(file.handle(), pcm.elements<std::int16_t>().data(),
                              pcm.count() / channels);
  }
  return bytes;
}

}  // namespace tsrun

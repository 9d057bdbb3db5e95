#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/tensor.h"

// Sound files through libsndfile, and resampling through libsoxr.

namespace tsrun {

inline constexpr std::int64_t highest_sample_rate = 1'000'000;
inline constexpr std::int64_t most_sound_channels = 256;

/// Whether `bytes` start like WAV, FLAC, Ogg, MP3, AIFF, CAF or AU.
bool is_sound(std::string_view bytes);

std::int64_t sample_rate_of(std::string_view bytes);

/// float32 [samples, channels]. Several channels can be mixed to one, and one copied to several.
Tensor decode_sound(std::string_view bytes, std::optional<std::int64_t> sample_rate = {},
                    std::optional<std::int64_t> channels = {});

/// 16-bit PCM of int16, or of floats, which are clipped to [-1, 1]. The shape is [samples] or
/// [samples, channels], after any leading axes of size 1.
std::string encode_wav(const Tensor& samples, std::int64_t sample_rate);

}  // namespace tsrun

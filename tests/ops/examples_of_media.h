#pragma once

#include "tests/support/evaluate.h"

// Examples of the ops for text, pictures and sound.

namespace tsrun {

inline const std::string word_tokenizer =
    R"('{"model": {"vocab": {"<unk>": 0, "a": 1, "b": 2}}, "pre_tokenizer": {"type": "Whitespace"}}')";

inline const std::vector<Example> media_examples = {
    {"tokenize(['b a z', 'a'], " + word_tokenizer + ")[0]", "int64", "[[2, 1, 0], [1, 0, 0]]"},
    {"detokenize([[2, 1], [1, 1]], " + word_tokenizer + ")", "string", R"(["b a", "a a"])"},
    {"from_bytes([[97, 98], [99, 0]], [2, 1])", "string", R"(["ab", "c"])"},
    {"resize_image(cast(cube, uint8), [1, 1])[0, 0]", "uint8", "[5, 6, 7]"},
    {"resize_image(image[0], 1)[0, 0]", "float32", "[5]"},
    {"center_crop(image[0], [1, 5])[..., 0]", "float32", "[[0, 4, 5, 6, 0]]"},
    {"decode_audio(encode_wav(m / 8, 8000), channels=1)", "float32", "[[0.25], [0.625]]"},
    {"audio_sample_rate(encode_wav(m, 22050))", "int64", "22050"},
    {"rfft(m[0], 4)", "float32", "[[6, 0], [-2, -2], [2, 0]]"},
    {"irfft([[6, 0], [-2, -2], [2, 0]])", "float32", "[1, 2, 3, 0]"},
    {"fft(m[:, :2])", "float32", "[[5, 7], [-3, -3]]"},
    {"ifft(m[:, :2])", "float32", "[[2.5, 3.5], [-1.5, -1.5]]"},
    {"stft(line[0, :, 0], 4, 4)[..., 0]", "float32", "[[3, -1, -1], [9, -5, 1]]"},
};

}  // namespace tsrun

#include "io/sound/sound.h"

#include "ops/library/elementwise.h"
#include "ops/library/host_calls.h"

namespace tsrun {
namespace {

using namespace params;

std::optional<std::int64_t> read_up_to(Call& call, std::string_view name, std::int64_t most) {
  if (!call.has(name)) return std::nullopt;
  const std::int64_t number = call.integer(name);
  if (number < 1 || number > most)
    throw call.error(name, "must be from 1 to ", most, ", not ", number);
  return number;
}

Datum decode_audio(Call& call) {
  const auto rate = read_up_to(call, "sample_rate", highest_sample_rate);
  const auto channels = read_up_to(call, "channels", most_sound_channels);
  return host_call_with_late_sizes("decode_audio", {file_contents(call)}, DType::Float32,
                                   {std::nullopt, channels}, [=](const std::vector<Tensor>& given) {
                                     return decode_sound(given[0].string_at(0), rate, channels);
                                   });
}

Datum audio_sample_rate(Call& call) {
  return host_call("audio_sample_rate", {file_contents(call)}, {DType::Int64, {}},
                   [](const std::vector<Tensor>& given) {
                     return Tensor::scalar(sample_rate_of(given[0].string_at(0)));
                   });
}

Datum write_wav(Call& call) {
  const std::int64_t rate = read_up_to(call, "sample_rate", highest_sample_rate).value_or(0);
  return host_call("encode_wav", {call.tensor_with_axis("samples")}, {DType::String, {}},
                   [rate](const std::vector<Tensor>& given) {
                     return Tensor::of_strings({}, {encode_wav(given[0], rate)});
                   });
}

}  // namespace

void add_sound_ops(Registry& ops) {
  constexpr DTypeSet levels = {[](DType t) { return is_float(t) || t == DType::Int16; },
                               "float or int16"};
  ops.add(
      {.name = "decode_audio",
       .doc = "Decodes a sound file to float32 [samples, channels], on a scale from -1 to 1. With "
              "`sample_rate` it is resampled. With `channels`, several channels are averaged to "
              "one, or a single channel is repeated.",
       .params = {tensor("contents", dtypes::strings), integer("sample_rate").keyword().or_none(),
                  integer("channels").keyword().or_none()},
       .lower = decode_audio,
       .prepares = true},
      {"decode_audio(encode_wav([[0.5, 0], [0.25, 0.75]], 8000), channels=1)", "[[0.25], [0.5]]"});
  ops.add({.name = "audio_sample_rate",
           .doc = "How many samples a sound file has in a second, as int64.",
           .params = {tensor("contents", dtypes::strings)},
           .lower = audio_sample_rate,
           .prepares = true},
          {"audio_sample_rate(encode_wav([0.0], 8000))", "8000"});
  ops.add({.name = "encode_wav",
           .doc = "The bytes of a 16-bit WAV file of [samples] or [samples, channels]. Leading "
                  "axes of size 1 are dropped, and floats are clipped to the range from -1 to 1.",
           .params = {tensor("samples", levels), integer("sample_rate")},
           .lower = write_wav},
          {"decode_audio(encode_wav([0.5, -3], 8000))", "[[0.5], [-1.0]]"});
}

}  // namespace tsrun

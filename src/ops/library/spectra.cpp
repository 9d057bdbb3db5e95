// Fourier transforms, and what turns sound into a spectrogram.

#include <cmath>
#include <numbers>

#include "ir/fourier.h"
#include "ops/library/elementwise.h"

namespace tsrun {
namespace {

using namespace params;

std::int64_t checked_points(Call& call, std::string_view name, std::int64_t points) {
  constexpr std::int64_t most = 1 << 28;
  if (points < 1 || points > most)
    throw call.error(name, "must give from 1 to ", most, " points, not ", points);
  return points;
}

/// The argument `n`, or else what the input gives.
std::int64_t read_points(Call& call, Dim usual) {
  return call.has("n") ? checked_points(call, "n", call.integer("n"))
                       : checked_points(call, "x", call.builder().fix(usual));
}

/// Cut, or padded with zeros at its end.
Value with_length(Value x, std::int64_t axis, Dim length) {
  Dims shape = x.shape();
  shape[axis] = length;
  x = slice_axis(x, axis, 0, min(x.size(axis), length));
  return x.shape() == shape ? x : embed(x, Window::whole(x.shape()), shape, scalar_like(x, 0));
}

Value as_signal(Value x) {
  return cast(x, x.dtype() == DType::Float64 ? x.dtype() : DType::Float32);
}

Value in_dtype_of(Value result, Value input) {
  return is_float(input.dtype()) ? cast(result, input.dtype()) : result;
}

Value complex_argument(Call& call) {
  const Value x = call.tensor("x");
  if (x.rank() < 2 || !call.builder().require(equals(x.shape().back(), 2)))
    throw call.error("x", "must be [..., n, 2], with real and imaginary parts, not ", x.shape());
  return x;
}

Value half_spectrum(Value signal, std::int64_t points) {
  const std::int64_t axis = signal.rank() - 1;
  const Value parts =
      with_length(expand_dims(with_length(signal, axis, points), axis + 1), axis + 1, 2);
  return slice_axis(fourier_transform(parts), axis, 0, points / 2 + 1);
}

Datum rfft(Call& call) {
  const Value x = call.tensor_with_axis("x");
  return in_dtype_of(half_spectrum(as_signal(x), read_points(call, x.shape().back())), x);
}

Datum irfft(Call& call) {
  const Value x = complex_argument(call);
  const std::int64_t axis = x.rank() - 2;
  const std::int64_t points = read_points(call, (x.size(axis) - 1) * 2);
  const Value half = with_length(with_length(as_signal(x), axis + 1, 2), axis, points / 2 + 1);
  // Each frequency that has a mirror image in the other half counts twice.
  const Value frequencies = iota_along(call.builder(), half.shape(), axis);
  const Value whole = select((frequencies > 0) & (frequencies * 2 < Dim(points)), half * 2, half);
  const Value real =
      slice_axis(inverse_fourier_transform(with_length(whole, axis, points)), axis + 1, 0, 1);
  return in_dtype_of(reshape(real, part_of(real.shape(), 0, axis + 1)), x);
}

Datum complex_fft(Value (*transform)(Value), Call& call) {
  const Value x = complex_argument(call);
  const std::int64_t axis = x.rank() - 2;
  const Value parts = with_length(as_signal(x), axis + 1, 2);
  return in_dtype_of(transform(with_length(parts, axis, read_points(call, x.size(axis)))), x);
}

Value hann_window(Builder& builder, std::int64_t length, DType dtype) {
  Tensor window({DType::Float64, {length}});
  for (double i = 0; double& level : window.elements<double>())
    level = length == 1
                ? 1
                : 0.5 - 0.5 * std::cos(2 * std::numbers::pi * i++ / static_cast<double>(length));
  return builder.constant(convert(window, dtype));
}

/// One that is shorter than a frame stands in its middle.
Value read_frame_window(Call& call, std::int64_t points, DType dtype) {
  if (!call.has("window")) return hann_window(call.builder(), points, dtype);
  const Value window = call.number_as("window", dtype);
  if (window.rank() != 1 || !call.builder().require(window.size(0) <= points))
    throw call.error("window", "must be a vector of at most ", points, " numbers, not ",
                     window.shape());
  return embed(window, {{(points - window.size(0)) / 2}, {1}, window.shape()}, {points},
               scalar_like(window, 0));
}

Datum short_time_fft(Call& call) {
  const Value x = call.tensor_with_axis("x");
  const std::int64_t axis = x.rank() - 1;
  const std::int64_t points = checked_points(call, "n_fft", call.integer("n_fft"));
  const std::int64_t hop = checked_points(call, "hop_length", call.integer("hop_length"));
  const std::int64_t margin = call.flag("center") ? points / 2 : 0;
  const std::int64_t fewest = margin > 0 ? margin + 1 : points;
  if (!call.builder().require(x.size(axis) >= fewest))
    throw call.error("x", "needs at least ", counted(fewest, "sample"),
                     " along its last axis, and is ", x.shape());
  Value signal = as_signal(x);
  const auto mirrored = [&](Dim start) {
    return flip(slice_axis(signal, axis, start, margin), axis);
  };
  if (margin > 0) signal = concat({mirrored(1), signal, mirrored(x.size(axis) - 1 - margin)}, axis);
  const Dims grid = {(signal.size(axis) - points) / hop + 1, points};
  const Value places =
      iota_along(call.builder(), grid, 0) * Dim(hop) + iota_along(call.builder(), grid, 1);
  const Value frames =
      gather(signal, places, axis) * read_frame_window(call, points, signal.dtype());
  return in_dtype_of(half_spectrum(frames, points), x);
}

/// HTK's is logarithmic throughout, and Slaney's is linear up to 1000 Hz.
struct MelScale {
  bool is_htk;

  static constexpr double knee = 15;  ///< In mels.
  static double step() { return std::log(6.4) / 27; }

  double from_hertz(double hertz) const {
    if (is_htk) return 2595 * std::log10(1 + hertz / 700);
    return hertz < 1000 ? hertz * knee / 1000 : knee + std::log(hertz / 1000) / step();
  }
  double to_hertz(double mels) const {
    if (is_htk) return 700 * (std::pow(10, mels / 2595) - 1);
    return 1000 * (mels < knee ? mels / knee : std::exp((mels - knee) * step()));
  }
};

Datum mel_filters(Call& call) {
  const double rate = call.number("sample_rate");
  const std::int64_t points = checked_points(call, "n_fft", call.integer("n_fft"));
  const std::int64_t bands = checked_points(call, "n_mels", call.integer("n_mels"));
  const double lowest = call.number("fmin");
  const double highest = call.has("fmax") ? call.number("fmax") : rate / 2;
  if (!(rate > 0) || !std::isfinite(rate))
    throw call.error("sample_rate", "must be positive, not ", rate);
  if (!(lowest >= 0) || !(lowest < highest) || !std::isfinite(highest))
    throw call.error("fmin", "must be from 0 to below ", highest, ", not ", lowest);
  const MelScale scale{call.flag("htk")};
  const bool has_equal_areas = call.flag("normalize");
  const auto corner = [&](std::int64_t i) {
    return scale.to_hertz(std::lerp(scale.from_hertz(lowest), scale.from_hertz(highest),
                                    static_cast<double>(i) / static_cast<double>(bands + 1)));
  };
  Tensor filters({DType::Float32, {points / 2 + 1, bands}});
  for (std::int64_t band = 0; band < bands; ++band) {
    const double low = corner(band);
    const double peak = corner(band + 1);
    const double high = corner(band + 2);
    for (std::int64_t bin = 0; bin <= points / 2; ++bin) {
      const double hertz = rate * static_cast<double>(bin) / static_cast<double>(points);
      const double level = std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
      filters.elements<float>()[bin * bands + band] =
          static_cast<float>(std::max(level, 0.0) * (has_equal_areas ? 2 / (high - low) : 1));
    }
  }
  return call.builder().constant(filters);
}

}  // namespace

void add_spectrum_ops(Registry& ops) {
  const std::vector<Param> signal = {tensor("x", dtypes::numbers), integer("n").or_none()};
  ops.add(
      {"rfft",
       {},
       "The Fourier transform of real numbers along the last axis, cut or padded to n, as NumPy's. "
       "The result is [..., n // 2 + 1, 2], with the real and the imaginary part last.",
       signal,
       rfft},
      {"rfft([1, 2, 3, 4])", "[[10.0, 0.0], [-2.0, 2.0], [-2.0, 0.0]]"});
  ops.add({"irfft", {}, "The n real numbers whose rfft is x. By default n is even.", signal, irfft},
          {"irfft([[10, 0], [-2, 2], [-2, 0]])", "[1.0, 2.0, 3.0, 4.0]"});
  ops.add({"fft",
           {},
           "The Fourier transform of complex numbers [..., n, 2].",
           signal,
           std::bind_front(complex_fft, fourier_transform)},
          {"fft([[1, 2], [4, 5]])", "[[5.0, 7.0], [-3.0, -3.0]]"});
  ops.add({"ifft",
           {},
           "The inverse of fft.",
           signal,
           std::bind_front(complex_fft, inverse_fourier_transform)},
          {"ifft([[5, 7], [-3, -3]])", "[[1.0, 2.0], [4.0, 5.0]]"});
  ops.add({.name = "stft",
           .doc = "The rfft of overlapping frames along the last axis: [..., frames, n_fft // 2 + "
                  "1, 2]. The window is a periodic Hann window by default. With `center`, the "
                  "signal is first mirrored by half a frame at each end, as in PyTorch.",
           .params = {tensor("x", dtypes::numbers), integer("n_fft"), integer("hop_length"),
                      tensor("window", dtypes::numbers).apart().keyword().or_none(),
                      flag("center").keyword().otherwise(true)},
           .lower = short_time_fft},
          {"shape(stft(zeros([1600]), 400, 160))", "[11, 201, 2]"});
  ops.add({.name = "mel_filters",
           .doc = "The float32 matrix [n_fft // 2 + 1, n_mels] that sums a spectrum into "
                  "triangular mel bands. It is the transpose of librosa's. The mel scale is "
                  "Slaney's, or HTK's with `htk`. With `normalize`, all bands have the same area.",
           .params = {number("sample_rate"), integer("n_fft"), integer("n_mels"),
                      number("fmin").keyword().otherwise(0), number("fmax").keyword().or_none(),
                      flag("htk").keyword(), flag("normalize").keyword().otherwise(true)},
           .lower = mel_filters},
          {"mel_filters(1000, 8, 1, normalize=false)", "[[0.0], [0.5], [1.0], [0.5], [0.0]]"});
}

}  // namespace tsrun

#include "io/images/resampling.h"

#include <array>
#include <cmath>
#include <cstring>
#include <numbers>
#include <numeric>
#include <utility>

#include "core/cubic.h"

namespace tsrun {
namespace {

constexpr int fraction_bits = 22;
constexpr std::int32_t one_half = 1 << (fraction_bits - 1);

double sinc(double x) {
  return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi);
}

/// How many pixels it reaches to each side is its place in PixelFilter.
double filter_weight(PixelFilter filter, double distance) {
  if (distance >= static_cast<int>(filter)) return 0;
  if (filter == PixelFilter::Bilinear) return 1 - distance;
  if (filter == PixelFilter::Lanczos) return sinc(distance) * sinc(distance / 3);
  return cubic_weight(distance, -0.5);
}

/// For each new pixel along an axis, the run of old ones that it is made of.
struct PixelTaps {
  struct Run {
    std::int64_t first;
    std::int64_t count;
  };
  std::vector<Run> runs;
  std::vector<std::int32_t> weights;  ///< Of one run after another.
};

PixelTaps nearest_taps(std::int64_t from, std::int64_t to) {
  PixelTaps taps{{}, std::vector<std::int32_t>(to, 1 << fraction_bits)};
  const double step = static_cast<double>(from) / static_cast<double>(to);
  // Where a centre lies between two pixels, the rounding of this sum decides.
  double centre = step / 2;
  for (std::int64_t i = 0; i < to; ++i, centre += step)
    taps.runs.push_back({std::min(static_cast<std::int64_t>(centre), from - 1), 1});
  return taps;
}

PixelTaps pixel_taps(std::int64_t from, std::int64_t to, PixelFilter filter) {
  if (filter == PixelFilter::Nearest) return nearest_taps(from, to);
  const double step = static_cast<double>(from) / static_cast<double>(to);
  const double stretch = std::max(step, 1.0);
  const double reach = static_cast<int>(filter) * stretch;
  PixelTaps taps;
  std::vector<double> weights;
  for (std::int64_t i = 0; i < to; ++i) {
    const double centre = (static_cast<double>(i) + 0.5) * step;
    const std::int64_t first = std::max<std::int64_t>(std::floor(centre - reach + 0.5), 0);
    const std::int64_t end = std::min<std::int64_t>(std::floor(centre + reach + 0.5), from);
    weights.clear();
    for (std::int64_t old = first; old < end; ++old) {
      const double distance = (static_cast<double>(old) - centre + 0.5) * (1 / stretch);
      weights.push_back(filter_weight(filter, std::abs(distance)));
    }
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (const double weight : weights)
      taps.weights.push_back(std::lround(weight / total * (1 << fraction_bits)));
    taps.runs.push_back({first, end - first});
  }
  return taps;
}

/// `lanes` neighbouring samples, each from old ones that lie `stride` apart.
template <int lanes>
[[gnu::always_inline]] inline void blend(const std::uint8_t* from, std::int64_t stride,
                                         std::span<const std::int32_t> weights, std::uint8_t* to) {
  std::array<std::int32_t, lanes> sums;
  sums.fill(one_half);
  for (const std::int32_t weight : weights) {
    for (int lane = 0; lane < lanes; ++lane) sums[lane] += from[lane] * weight;
    from += stride;
  }
  for (int lane = 0; lane < lanes; ++lane)
    to[lane] = std::clamp(sums[lane] >> fraction_bits, 0, 255);
}

/// Each new line of `length` samples is a sum of old ones.
#if defined(__x86_64__) && !defined(__clang__)
[[gnu::target_clones("avx2", "default")]]  // SSE2 cannot multiply 32-bit integers.
#endif
void blend_lines(const PixelTaps& taps, const std::uint8_t* old, std::int64_t length, std::uint8_t* to) {
  constexpr int lanes = 32;
  const std::int32_t* next_weight = taps.weights.data();
  for (const auto& [first, count] : taps.runs) {
    const std::span weights(next_weight, count);
    const std::uint8_t* from = old + first * length;
    std::int64_t at = 0;
    for (; at + lanes <= length; at += lanes) blend<lanes>(from + at, length, weights, to + at);
    for (; at < length; ++at) blend<1>(from + at, length, weights, to + at);
    next_weight += count;
    to += length;
  }
}

/// [rows, columns] of pixels to [columns, rows].
template <class Size>
void transpose_pixels(const std::uint8_t* from, std::int64_t rows, std::int64_t columns, Size size,
                      std::uint8_t* to) {
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = 0; column < columns; ++column, from += size)
      std::memcpy(to + (column * rows + row) * size, from, size);
  }
}

/// The same as blend_lines() for many short lines. A strip of them is transposed to make long ones.
template <class Size>
void blend_strips(const PixelTaps& taps, std::span<const std::uint8_t> old, std::int64_t old_size,
                  Size length, std::uint8_t* to) {
  constexpr std::int64_t strip = 32;
  const std::int64_t size = std::ssize(taps.runs);
  std::vector<std::uint8_t> before(strip * old_size * length);
  std::vector<std::uint8_t> after(strip * size * length);
  while (!old.empty()) {
    const std::int64_t rows = std::min(strip, std::ssize(old) / (old_size * length));
    transpose_pixels(old.data(), rows, old_size, length, before.data());
    blend_lines(taps, before.data(), rows * length, after.data());
    transpose_pixels(after.data(), size, rows, length, to);
    old = old.subspan(rows * old_size * length);
    to += rows * size * length;
  }
}

Tensor resample_axis(const Tensor& images, std::int64_t axis, std::int64_t size,
                     PixelFilter filter) {
  Shape shape = images.shape();
  const std::int64_t old_size = std::exchange(shape[axis], size);
  if (size == old_size) return images;
  Tensor result({DType::UInt8, shape});
  if (result.count() == 0) return result;
  const PixelTaps taps = pixel_taps(old_size, size, filter);
  const std::int64_t stride = element_count(Shape(shape.begin() + axis + 1, shape.end()));
  std::uint8_t* to = result.elements<std::uint8_t>().data();
  const std::span old = images.elements<std::uint8_t>();
  if (stride == 3) {
    blend_strips(taps, old, old_size, std::integral_constant<std::int64_t, 3>(), to);
  } else if (stride <= 4) {
    blend_strips(taps, old, old_size, stride, to);
  } else {
    for (std::size_t at = 0; at < old.size(); at += old_size * stride, to += size * stride)
      blend_lines(taps, &old[at], stride, to);
  }
  return result;
}

}  // namespace

Tensor resample(const Tensor& images, std::int64_t height, std::int64_t width, PixelFilter filter) {
  const Tensor narrowed = resample_axis(images, images.rank() - 2, width, filter);
  return resample_axis(narrowed, images.rank() - 3, height, filter);
}

}  // namespace tsrun

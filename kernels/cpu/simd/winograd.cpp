#include "kernels/cpu/simd/elements.h"
#include "kernels/cpu/simd/float_tools.h"
#include "kernels/cpu/simd/windows.h"

// The transforms of F(2x2, 3x3), a vector of channels at a time. Each is applied down the columns
// of its square and then along the rows.

namespace tsrun::cpu::TSRUN_ISA {
namespace {

template <int Count>
struct TileLine {
  Floats at[Count];
};

TileLine<4> of_taps(const TileLine<3>& line) {
  const auto& [a, b, c] = line.at;
  return {a, (a + c + b) * 0.5F, (a + c - b) * 0.5F, c};
}

TileLine<4> of_pixels(const TileLine<4>& line) {
  const auto& [a, b, c, d] = line.at;
  return {a - c, b + c, c - b, b - d};
}

TileLine<2> of_sums(const TileLine<4>& line) {
  const auto& [a, b, c, d] = line.at;
  return {a + b + c, b - c - d};
}

/// How small a result may be beside its tile's largest sum. It is NaN, which nothing reaches,
/// unless all 16 sums together are sure to be finite.
Floats least_result(Floats largest) {
  return multiply_add(largest * 16, Floats{}, largest * (1 / most_winograd_growth));
}

/// `get` and `put` take a row and a column.
template <int From, int To, class Get, class Put>
[[gnu::always_inline]] inline void transform_square(
    TileLine<To> (*transform)(const TileLine<From>&), const Get& get, const Put& put) {
  TileLine<From> rows[To];
#pragma GCC unroll 4
  for (int c = 0; c < From; ++c) {
    TileLine<From> column;
    for (int r = 0; r < From; ++r) column.at[r] = get(r, c);
    const TileLine<To> transformed = transform(column);
    for (int r = 0; r < To; ++r) rows[r].at[c] = transformed.at[r];
  }
#pragma GCC unroll 4
  for (int r = 0; r < To; ++r) {
    const TileLine<To> transformed = transform(rows[r]);
    for (int c = 0; c < To; ++c) put(r, c, transformed.at[c]);
  }
}

}  // namespace

[[gnu::flatten]] void winograd_filter(Planes out, const float* filter, std::int64_t row_stride,
                                      std::int64_t channels, std::int64_t columns) {
  for (std::int64_t channel = 0; channel < channels; ++channel) {
    for_each_vector(columns, [&](std::int64_t first, const auto& used) {
      const float* from = filter + channel * row_stride + first;
      float* to = out.values + channel * out.row_stride + first;
      transform_square(
          of_taps,
          [&](int r, int c) { return used.load(from + (3 * r + c) * channels * row_stride); },
          [&](int r, int c, Floats x) { used.store(to + (4 * r + c) * out.stride, x); });
    });
  }
}

[[gnu::flatten]] void winograd_images(Planes out, const WindowRun& tiles) {
  static const float padding[most_winograd_channels] = {};
  const std::int64_t channels = tiles.geometry->channels;
  const std::int64_t line = tiles.geometry->columns.size * channels;
  for_each_window(tiles, [&](const Window& tile, std::int64_t number) {
    const float* pixels[4][4];
    for (int r = 0; r < 4; ++r) {
      for (int c = 0; c < 4; ++c) {
        const bool is_inside = r >= tile.rows.first && r < tile.rows.end &&
                               c >= tile.columns.first && c < tile.columns.end;
        pixels[r][c] = is_inside ? tiles.images + (tile.offset + r * line + c * channels) : padding;
      }
    }
    for_each_vector(channels, [&](std::int64_t first, const auto& used) {
      float* to = out.values + number * out.row_stride + first;
      transform_square(
          of_pixels, [&](int r, int c) { return used.load(pixels[r][c] + first); },
          [&](int r, int c, Floats x) { used.store(to + (4 * r + c) * out.stride, x); });
    });
  });
}

[[gnu::flatten]] void winograd_results(const ResultLines& given, Planes sums,
                                       std::uint64_t* doubts) {
  const ResultLines out = given;  // A copy, which no store could change.
  for (std::int64_t pixel = 0; pixel < out.pixels; pixel += 2) {
    std::uint64_t in_tile[2][2] = {};
    for_each_vector(out.columns, [&](std::int64_t first, const auto& used) {
      float* from = sums.values + pixel / 2 * sums.row_stride + first;
      // As integers, magnitudes keep their order, and NaN is the largest.
      Ints largest{};
      Floats least{};
      const auto get = [&](int r, int c) {
        const Floats sum = used.load(from + (4 * r + c) * sums.stride);
        const Ints size = bits_as<Ints>(magnitude(sum));
        largest = size > largest ? size : largest;
        least = least_result(bits_as<Floats>(largest));
        return sum;
      };
      transform_square(of_sums, get, [&](int r, int c, Floats x) {
        if (r >= out.lines || pixel + c >= out.pixels) return;
        used.store(out.values + r * out.line_stride + (pixel + c) * out.pixel_stride + first, x);
        const auto is_sound = magnitude(x) >= least;
        in_tile[r][c] |= std::uint64_t{lane_bits(~is_sound)} << first;
      });
      used.store(from, least);
    });
    __builtin_memcpy(doubts + 2 * pixel, in_tile, sizeof(in_tile));
  }
}

}  // namespace tsrun::cpu::TSRUN_ISA

#include "kernels/cpu/simd/dot.h"
#include "kernels/cpu/simd/elements.h"
#include "kernels/cpu/simd/records.h"

// The loops of kernels/cpu/integer_winograd.h.

namespace tsrun::cpu::TSRUN_ISA {
namespace {

constexpr int planes = 16;
constexpr int word_panel_columns = 2 * lanes<std::int32_t>;

template <class V>
[[gnu::always_inline]] inline void transform_four(V& a, V& b, V& c, V& d) {
  const V old_b = b;
  a -= c;
  d = b - d;
  b += c;
  c -= old_b;
}

void transform(const IntegerTiles& tiles, std::int64_t tile, const std::uint8_t* const* pixels,
               int offset, int zero) {
  constexpr int run = vector_bytes == 16 ? 8 : 16;
  using Run = Vector<std::int16_t, 2 * run>;
  for (std::int64_t channel = 0; channel < tiles.channels; channel += run) {
    Run x[planes];
#pragma GCC unroll 16
    for (int i = 0; i < planes; ++i)
      x[i] = __builtin_convertvector(
          load<run>(pixels[i] + channel) ^ static_cast<std::uint8_t>(offset), Run);
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) transform_four(x[i], x[4 + i], x[8 + i], x[12 + i]);
#pragma GCC unroll 4
    for (int i = 0; i < planes; i += 4) transform_four(x[i], x[i + 1], x[i + 2], x[i + 3]);
    // All other planes are differences, in which the zero point cancels.
    x[5] -= static_cast<std::int16_t>(4 * zero);
#pragma GCC unroll 16
    for (int i = 0; i < planes; ++i)
      store(tiles.images + i * tiles.plane_stride + tile * tiles.channels + channel, x[i]);
  }
}

/// For `rows` tiles, which are at most `Rows`.
template <int Rows>
[[gnu::noinline, gnu::flatten]] void multiply_strip(std::int32_t* to, const std::int16_t* left,
                                                    std::int64_t channels,
                                                    const std::int16_t* right, int rows,
                                                    const char* upcoming,
                                                    std::int64_t upcoming_step) {
  if constexpr (Rows > 1) {
    if (rows < Rows)
      return multiply_strip<Rows - 1>(to, left, channels, right, rows, upcoming, upcoming_step);
  }
  Ints sums[2 * Rows] = {};
#pragma GCC unroll 2
  for (const std::int16_t* end = left + channels; left != end;
       left += 2, right += 2 * word_panel_columns) {
    const Shorts weights[2] = {load(right), load(right + word_panel_columns)};
#pragma GCC unroll 16
    for (int i = 0; i < 2 * Rows; ++i) {
      sums[i] = plus(
          sums[i], dot_pairs(bits_as<Shorts>(splat_word(left + i / 2 * channels)), weights[i % 2]));
      settle(sums[i]);
    }
    __builtin_prefetch(upcoming += upcoming_step, 0, 2);
  }
#pragma GCC unroll 16
  for (int i = 0; i < 2 * Rows; ++i) store(to + i * lanes<std::int32_t>, sums[i]);
}

/// Each strip fetches its share of the filter's next plane.
void multiply_transformed(std::int32_t* sums, const IntegerTiles& tiles,
                          const std::int16_t* filter) {
  constexpr int strip_rows = 5;
  const std::int64_t strips = (tiles.count + strip_rows - 1) / strip_rows;
  const std::int64_t plane_size = tiles.channels * word_panel_columns;
  const std::int64_t step = (4 * word_panel_columns + strips - 1) / strips;
  for (int plane = 0; plane < planes; ++plane, filter += plane_size) {
    const auto* upcoming = reinterpret_cast<const char*>(filter + plane_size);
    for (std::int64_t strip = 0, tile = 0; strip < strips; ++strip) {
      const int rows = (tiles.count - tile) / (strips - strip);
      multiply_strip<strip_rows>(sums + (plane * tiles.count + tile) * word_panel_columns,
                                 tiles.images + plane * tiles.plane_stride + tile * tiles.channels,
                                 tiles.channels, filter, rows,
                                 upcoming + strip * step * tiles.channels / 2, step);
      tile += rows;
    }
  }
}

/// The sums on the way may wrap. Four times a result does not.
void finish(std::int32_t* results, std::int64_t line_stride, std::int64_t pixel_stride,
            const std::int32_t* sums, std::int64_t plane_stride, std::int64_t count) {
  for (std::int64_t i = 0; i < 2 * count; ++i) {
    const auto plane = [&](int number) {
      return bits_as<Words>(load(sums + number * plane_stride + i * lanes<std::int32_t>));
    };
    Words lines[2][4];
#pragma GCC unroll 4
    for (int x = 0; x < 4; ++x) {
      lines[0][x] = plane(x) + plane(4 + x) + plane(8 + x);
      lines[1][x] = plane(4 + x) - plane(8 + x) - plane(12 + x);
    }
    std::int32_t* to = results + i / 2 * 2 * pixel_stride + i % 2 * lanes<std::int32_t>;
#pragma GCC unroll 2
    for (const auto& line : lines) {
      store(to, bits_as<Ints>(line[0] + line[1] + line[2]) >> 2);
      store(to + pixel_stride, bits_as<Ints>(line[1] - line[2] - line[3]) >> 2);
      to += line_stride;
    }
  }
}

}  // namespace

constinit const IntegerWinogradKernels integer_winograd_kernels = {word_panel_columns, transform,
                                                                   multiply_transformed, finish};

}  // namespace tsrun::cpu::TSRUN_ISA

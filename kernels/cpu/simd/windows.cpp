#include "kernels/cpu/simd/windows.h"

#include "kernels/cpu/simd/elements.h"
#include "kernels/cpu/simd/float_tools.h"

namespace tsrun::cpu::TSRUN_ISA {
namespace {

/// Zeros, if `from` is null.
[[gnu::always_inline]] inline void copy_run(float* to, const float* from, std::int64_t count) {
  std::int64_t i = 0;
  for (; i + float_lanes <= count; i += float_lanes)
    store(to + i, from != nullptr ? load(from + i) : Floats{});
  if (i >= count) return;
  const FirstLanes<float> rest(count - i);
  rest.store(to + i, from != nullptr ? rest.load(from + i) : Floats{});
}

/// Elements of a window that are adjacent in the image.
struct Piece {
  std::int64_t row;
  std::int64_t first;  ///< Within that row of the window.
  std::int64_t count;
  std::int64_t offset;  ///< In the image, from the first tap.
};

/// Combines the taps of `Count` vectors of channels, from `channel` on, for `Windows` that lie side
/// by side and have the same taps.
template <int Windows, int Count, bool IsRagged, class Rule>
[[gnu::always_inline]] inline void combine_taps(float* out, const WindowRun& run,
                                                const Window& window, std::int64_t channel,
                                                const Rule& rule) {
  const WindowGeometry& g = *run.geometry;
  const FirstLanes<float> ragged(IsRagged ? g.channels - channel : 0);
  const auto fetch = [&](const float* from) { return IsRagged ? ragged.load(from) : load(from); };
  const std::int64_t row_step = g.rows.dilation * g.columns.size * g.channels;
  const std::int64_t column_step = g.columns.dilation * g.channels;
  const std::int64_t window_step = g.columns.stride * g.channels;
  Floats values[Windows * Count];
  for (Floats& value : values) value = splat(Rule::identity);
  for (std::int64_t r = window.rows.first; r < window.rows.end; ++r) {
    const float* from =
        run.images + (window.offset + r * row_step + window.columns.first * column_step + channel);
    std::int64_t tap = (r * g.columns.window + window.columns.first) * g.channels + channel;
    for (std::int64_t c = window.columns.first; c < window.columns.end;
         ++c, from += column_step, tap += g.channels) {
#pragma GCC unroll 8
      for (int i = 0; i < Windows * Count; ++i)
        values[i] = rule(values[i], fetch(from + i / Count * window_step + i % Count * float_lanes),
                         tap + i % Count * float_lanes, fetch);
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < Windows * Count; ++i) {
    float* to = out + i / Count * g.channels + channel + i % Count * float_lanes;
    IsRagged ? ragged.store(to, values[i]) : store(to, values[i]);
  }
}

template <int Windows, class Rule>
[[gnu::always_inline]] inline void combine_channels(float* out, const WindowRun& run,
                                                    const Window& window, const Rule& rule) {
  constexpr int most = Windows == 1 ? 4 : 2;
  const std::int64_t channels = run.geometry->channels;
  std::int64_t c = 0;
  for (; c + most * float_lanes <= channels; c += most * float_lanes)
    combine_taps<Windows, most, false>(out, run, window, c, rule);
  for (; c + float_lanes <= channels; c += float_lanes)
    combine_taps<Windows, 1, false>(out, run, window, c, rule);
  if (c < channels) combine_taps<Windows, 1, true>(out, run, window, c, rule);
}

template <class Rule>
void combine_windows(float* out, const WindowRun& given, const Rule& rule) {
  // Copies, which no store could change.
  const WindowGeometry geometry = *given.geometry;
  const WindowRun run{&geometry, given.images, given.first, given.count};
  // Windows that keep clear of the sides go together, and share the loads of the filter.
  constexpr int together = 4;
  const WindowGeometry::Axis& across = geometry.columns;
  const std::int64_t reach = (together - 1) * across.stride + (across.window - 1) * across.dilation;
  const std::int64_t last_start =
      minimum(across.size - 1 - reach, (across.results - together) * across.stride - across.before);
  for_each_stretch(run, [&](const Window& window, std::int64_t number) {
    float* to = out + number * geometry.channels;
    if (window.columns.start >= 0 && window.columns.start <= last_start &&
        number + together <= run.count) {
      combine_channels<together>(to, run, window, rule);
      return together;
    }
    combine_channels<1>(to, run, window, rule);
    return 1;
  });
}

struct WeightedSum {
  static constexpr float identity = 0;
  const float* filter;

  template <class Fetch>
  Floats operator()(Floats sum, Floats x, std::int64_t tap, const Fetch& fetch) const {
    return multiply_add(x, fetch(filter + tap), sum);
  }
};

struct Largest {
  static constexpr float identity = -infinity;

  template <class Fetch>
  Floats operator()(Floats best, Floats x, std::int64_t /*tap*/, const Fetch& /*fetch*/) const {
    return larger(best, x);
  }
};

/// Copies a piece of a window that hangs over an edge.
void copy_clipped(float* to, const WindowRun& run, const Window& window, const Piece& piece) {
  const std::int64_t channels = run.geometry->channels;
  const bool has_row = piece.row >= window.rows.first && piece.row < window.rows.end;
  const std::int64_t begin =
      minimum(maximum<std::int64_t>(window.columns.first * channels - piece.first, 0), piece.count);
  const std::int64_t end =
      has_row ? maximum(minimum(window.columns.end * channels - piece.first, piece.count), begin)
              : begin;
  copy_run(to, nullptr, begin);
  if (begin < end)
    copy_run(to + begin, run.images + (window.offset + piece.offset + begin), end - begin);
  copy_run(to + end, nullptr, piece.count - end);
}

/// Copies a piece of each of `windows`, in moves of `Size` elements of which the last may overlap.
/// Masked moves would be several times slower.
template <int Size = float_lanes>
void copy_pieces(float* to, std::int64_t to_step, const float* from, std::int64_t from_step,
                 std::int64_t windows, std::int64_t count) {
  if constexpr (Size > 1) {
    if (count < Size) return copy_pieces<Size / 2>(to, to_step, from, from_step, windows, count);
  }
  constexpr std::size_t bytes = Size * sizeof(float);
  for (; windows > 0; --windows, to += to_step, from += from_step) {
    __builtin_memcpy(to, from, bytes);
    if constexpr (Size == float_lanes) {
      for (std::int64_t i = Size; i + Size < count; i += Size) store(to + i, load(from + i));
    }
    __builtin_memcpy(to + count - Size, from + count - Size, bytes);
  }
}

}  // namespace

[[gnu::flatten]] void copy_windows(float* out, const WindowRun& given, std::int64_t first_depth,
                                   std::int64_t depth) {
  const WindowGeometry g = *given.geometry;
  const WindowRun run{&g, given.images, given.first, given.count};
  const std::int64_t line = g.columns.window * g.channels;
  const std::int64_t longest = g.columns.dilation == 1 ? line : g.channels;
  auto* const pieces = static_cast<Piece*>(__builtin_alloca((depth / longest + 2) * sizeof(Piece)));
  Piece* end = pieces;
  for (std::int64_t d = first_depth; d < first_depth + depth; d += end++->count) {
    const std::int64_t tap =
        d / line * g.rows.dilation * g.columns.size + d % line / g.channels * g.columns.dilation;
    *end = {d / line, d % line, minimum(longest - d % longest, first_depth + depth - d),
            tap * g.channels + d % g.channels};
  }
  // Neighbours that lie wholly inside the image are copied together.
  const std::int64_t last_start = g.columns.size - 1 - (g.columns.window - 1) * g.columns.dilation;
  const std::int64_t last_result = (g.columns.results - 1) * g.columns.stride - g.columns.before;
  for_each_stretch(run, [&](const Window& window, std::int64_t number) {
    const bool is_inside = window.rows.end - window.rows.first == g.rows.window &&
                           window.columns.end - window.columns.first == g.columns.window;
    const std::int64_t room = minimum(last_start, last_result) - window.columns.start;
    const std::int64_t windows =
        is_inside ? minimum(room / g.columns.stride + 1, run.count - number) : 1;
    float* to = out + number * depth;
    for (const Piece* piece = pieces; piece != end; to += piece++->count) {
      if (is_inside) {
        copy_pieces(to, depth, run.images + (window.offset + piece->offset),
                    g.columns.stride * g.channels, windows, piece->count);
      } else {
        copy_clipped(to, run, window, *piece);
      }
    }
    return windows;
  });
}

[[gnu::flatten]] void depthwise_of_any_size(float* out, const WindowRun& run, const float* filter) {
  combine_windows(out, run, WeightedSum{filter});
}

[[gnu::flatten]] void max_pool(float* out, const WindowRun& run) {
  combine_windows(out, run, Largest{});
}

}  // namespace tsrun::cpu::TSRUN_ISA

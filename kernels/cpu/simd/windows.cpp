#include "kernels/cpu/simd/elements.h"
#include "kernels/cpu/simd/float_tools.h"
#include "kernels/cpu/simd/kernel_set.h"

namespace tsrun::cpu::TSRUN_ISA {
namespace {

constexpr std::int64_t width = lanes<float>;

/// A window's place along one axis: where it starts, and which of its taps lie inside.
struct Taps {
  std::int64_t start;
  std::int64_t first = 0;
  std::int64_t end;

  Taps(const WindowGeometry::Axis& axis, std::int64_t result)
      : start(result * axis.stride - axis.before), end(axis.window) {
    while (first < end && start + first * axis.dilation < 0) ++first;
    while (end > first && start + (end - 1) * axis.dilation >= axis.size) --end;
  }
};

struct Window {
  Taps rows;
  Taps columns;
  std::int64_t offset;  ///< Of its first tap, which may lie outside.
};

template <class Visit>
[[gnu::always_inline]] inline void for_each_window(const WindowRun& run, const Visit& visit) {
  const WindowGeometry& g = *run.geometry;
  std::int64_t column = run.first % g.columns.results;
  for (std::int64_t line = run.first / g.columns.results, done = 0; done < run.count;
       ++line, column = 0) {
    const Taps rows(g.rows, line % g.rows.results);
    const std::int64_t top = (line / g.rows.results * g.rows.size + rows.start) * g.columns.size;
    for (; column < g.columns.results && done < run.count; ++column, ++done) {
      const Taps columns(g.columns, column);
      visit(Window{rows, columns, (top + columns.start) * g.channels}, done);
    }
  }
}

/// Zeros, if `from` is null.
[[gnu::always_inline]] inline void copy_run(float* to, const float* from, std::int64_t count) {
  std::int64_t i = 0;
  for (; i + width <= count; i += width) store(to + i, from != nullptr ? load(from + i) : Floats{});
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

/// Combines the taps of `Count` vectors of channels, from `channel` on.
template <int Count, bool IsRagged, class Rule>
[[gnu::always_inline]] inline void combine_taps(float* out, const WindowRun& run,
                                                const Window& window, std::int64_t channel,
                                                const Rule& rule) {
  const WindowGeometry& g = *run.geometry;
  const FirstLanes<float> ragged(IsRagged ? g.channels - channel : 0);
  const auto fetch = [&](const float* from) { return IsRagged ? ragged.load(from) : load(from); };
  const std::int64_t row_step = g.rows.dilation * g.columns.size * g.channels;
  const std::int64_t column_step = g.columns.dilation * g.channels;
  Floats values[Count];
  for (Floats& value : values) value = splat(Rule::identity);
  for (std::int64_t r = window.rows.first; r < window.rows.end; ++r) {
    const float* from =
        run.images + (window.offset + r * row_step + window.columns.first * column_step + channel);
    std::int64_t tap = (r * g.columns.window + window.columns.first) * g.channels + channel;
    for (std::int64_t c = window.columns.first; c < window.columns.end;
         ++c, from += column_step, tap += g.channels) {
#pragma GCC unroll 8
      for (int i = 0; i < Count; ++i)
        values[i] = rule(values[i], fetch(from + i * width), tap + i * width, fetch);
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < Count; ++i)
    IsRagged ? ragged.store(out + channel, values[i]) : store(out + channel + i * width, values[i]);
}

template <class Rule>
void combine_windows(float* out, const WindowRun& given, const Rule& rule) {
  // Copies, which no store could change.
  const WindowGeometry geometry = *given.geometry;
  const WindowRun run{&geometry, given.images, given.first, given.count};
  const std::int64_t channels = geometry.channels;
  for_each_window(run, [&](const Window& window, std::int64_t number) {
    float* to = out + number * channels;
    std::int64_t c = 0;
    for (; c + 6 * width <= channels; c += 6 * width)
      combine_taps<6, false>(to, run, window, c, rule);
    for (; c + 4 * width <= channels; c += 4 * width)
      combine_taps<4, false>(to, run, window, c, rule);
    for (; c + 2 * width <= channels; c += 2 * width)
      combine_taps<2, false>(to, run, window, c, rule);
    for (; c + width <= channels; c += width) combine_taps<1, false>(to, run, window, c, rule);
    if (c < channels) combine_taps<1, true>(to, run, window, c, rule);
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
  for_each_window(run, [&](const Window& window, std::int64_t number) {
    const bool is_inside = window.rows.end - window.rows.first == g.rows.window &&
                           window.columns.end - window.columns.first == g.columns.window;
    float* to = out + number * depth;
    for (const Piece* piece = pieces; piece != end; to += piece++->count) {
      if (is_inside) {
        copy_run(to, run.images + (window.offset + piece->offset), piece->count);
      } else {
        copy_clipped(to, run, window, *piece);
      }
    }
  });
}

[[gnu::flatten]] void depthwise(float* out, const WindowRun& run, const float* filter) {
  combine_windows(out, run, WeightedSum{filter});
}

[[gnu::flatten]] void max_pool(float* out, const WindowRun& run) {
  combine_windows(out, run, Largest{});
}

}  // namespace tsrun::cpu::TSRUN_ISA

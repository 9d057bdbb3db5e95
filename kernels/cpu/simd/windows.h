#pragma once

#include "kernels/cpu/simd/kernel_set.h"
#include "kernels/cpu/simd/vector.h"

namespace tsrun::cpu::TSRUN_ISA {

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

/// Calls visit(window, number), which tells how many windows of that line it has dealt with.
template <class Visit>
[[gnu::always_inline]] inline void for_each_stretch(const WindowRun& run, const Visit& visit) {
  const WindowGeometry& g = *run.geometry;
  std::int64_t column = run.first % g.columns.results;
  for (std::int64_t line = run.first / g.columns.results, done = 0; done < run.count;
       ++line, column = 0) {
    const Taps rows(g.rows, line % g.rows.results);
    const std::int64_t top = (line / g.rows.results * g.rows.size + rows.start) * g.columns.size;
    for (std::int64_t taken = 0; column < g.columns.results && done < run.count;
         column += taken, done += taken) {
      const Taps columns(g.columns, column);
      taken = visit(Window{rows, columns, (top + columns.start) * g.channels}, done);
    }
  }
}

template <class Visit>
[[gnu::always_inline]] inline void for_each_window(const WindowRun& run, const Visit& visit) {
  for_each_stretch(run, [&](const Window& window, std::int64_t number) {
    visit(window, number);
    return 1;
  });
}

struct WholeVector {
  static Floats load(const float* from) { return TSRUN_ISA::load(from); }
  static void store(float* to, Floats x) { TSRUN_ISA::store(to, x); }
};

/// Calls visit(first, lanes) for each vector of `count` elements.
template <class Visit>
[[gnu::always_inline]] inline void for_each_vector(std::int64_t count, const Visit& visit) {
  std::int64_t first = 0;
  for (; first + lanes<float> <= count; first += lanes<float>) visit(first, WholeVector());
  if (first < count) visit(first, FirstLanes<float>(count - first));
}

void depthwise_of_any_size(float* out, const WindowRun& run, const float* filter);

}  // namespace tsrun::cpu::TSRUN_ISA

#include "kernels/cpu/simd/elements.h"
#include "kernels/cpu/simd/windows.h"

// Nearly all depthwise filters are 3x3. Theirs stay in registers while a vector of channels moves
// along a line, so that each pixel is loaded once for each row of the window.

namespace tsrun::cpu::TSRUN_ISA {
namespace {

/// Three pixels, or taps, one above the other.
struct Column {
  Floats at[3];

  Floats add_products(const Column& taps, Floats sum) const {
    for (int r = 0; r < 3; ++r) sum = multiply_add(at[r], taps.at[r], sum);
    return sum;
  }
};

/// Windows that lie side by side.
struct Line {
  const float* rows[3];  ///< Null for padding.
  std::int64_t first_pixel;
  std::int64_t windows;
  float* results;
};

template <int Stride, class Lanes>
[[gnu::always_inline]] inline void slide(const Line& line, const WindowGeometry& g,
                                         const float* filter, std::int64_t channel,
                                         const Lanes& used) {
  static const float padding[lanes<float>] = {};
  Column taps[3];
  const float* rows[3];
  std::int64_t steps[3];
  for (int r = 0; r < 3; ++r) {
    for (int c = 0; c < 3; ++c)
      taps[c].at[r] = used.load(filter + (3 * r + c) * g.channels + channel);
    rows[r] = line.rows[r] != nullptr ? line.rows[r] + channel : padding;
    steps[r] = line.rows[r] != nullptr ? g.channels : 0;
  }
  std::int64_t pixel = line.first_pixel;
  const auto next_column = [&] {
    Column column{};
    if (pixel >= 0 && pixel < g.columns.size) [[likely]] {
      for (int r = 0; r < 3; ++r) column.at[r] = used.load(rows[r] + pixel * steps[r]);
    }
    ++pixel;
    return column;
  };
  // The sums of the windows that have had one column so far, and two.
  Floats one = next_column().add_products(taps[0], Floats{});
  Floats two{};
  if (Stride == 1) {
    const Column second = next_column();
    two = second.add_products(taps[1], one);
    one = second.add_products(taps[0], Floats{});
  }
  for (std::int64_t i = 0; i < line.windows; ++i) {
    if (Stride == 2) two = next_column().add_products(taps[1], one);
    const Column last = next_column();
    used.store(line.results + i * g.channels + channel, last.add_products(taps[2], two));
    if (Stride == 1) two = last.add_products(taps[1], one);
    one = last.add_products(taps[0], Floats{});
  }
}

template <int Stride>
[[gnu::noinline, gnu::flatten]] void slide_lines(float* out, const WindowRun& run,
                                                 const float* filter) {
  const WindowGeometry g = *run.geometry;  // A copy, which no store could change.
  for (std::int64_t done = 0; done < run.count;) {
    const std::int64_t y = (run.first + done) / g.columns.results;
    const std::int64_t x = (run.first + done) % g.columns.results;
    Line line{{},
              x * Stride - g.columns.before,
              minimum(g.columns.results - x, run.count - done),
              out + done * g.channels};
    const Taps taps(g.rows, y % g.rows.results);
    for (std::int64_t r = taps.first; r < taps.end; ++r) {
      const std::int64_t row = y / g.rows.results * g.rows.size + taps.start + r * g.rows.dilation;
      line.rows[r] = run.images + row * g.columns.size * g.channels;
    }
    for_each_vector(g.channels, [&](std::int64_t channel, const auto& used) {
      slide<Stride>(line, g, filter, channel, used);
    });
    done += line.windows;
  }
}

}  // namespace

void depthwise(float* out, const WindowRun& run, const float* filter) {
  const WindowGeometry::Axis& across = run.geometry->columns;
  if (run.geometry->rows.window != 3 || across.window != 3 || across.dilation != 1 ||
      across.stride > 2)
    return depthwise_of_any_size(out, run, filter);
  across.stride == 1 ? slide_lines<1>(out, run, filter) : slide_lines<2>(out, run, filter);
}

}  // namespace tsrun::cpu::TSRUN_ISA

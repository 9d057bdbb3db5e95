#include "ir/primitives/accumulate.h"

#include "ir/builder.h"

namespace tsrun::prim {
namespace {

/// x[:, i + distance, :] at each i, and 0 past the end.
Value ahead(Value x, std::int64_t distance) {
  Window window = Window::whole(x.shape());
  window.size[1] = max(window.size[1] - distance, 0);
  return embed(slice_axis(x, 1, distance, window.size[1]), window, x.shape(), scalar_like(x, 0));
}

/// Solves s[i] = g[i] + x[i + 1] * s[i + 1] by doubling, which needs no division.
Value running_product_gradient(Value x, Value g) {
  Value factor = ahead(x, 1);
  for (std::int64_t distance = 1; x.builder().decide(distance < x.size(1)); distance *= 2) {
    g = g + factor * ahead(g, distance);
    factor = factor * ahead(factor, distance);
  }
  return g * accumulate(Reduction::Product, x, 1, true);
}

}  // namespace

Gradient Accumulate::gradient(const Backward& at) const {
  const Value x = at.x();
  if (reduction == Reduction::Sum) return accumulate(reduction, at.gradient, 1, false, true);
  if (reduction == Reduction::Product) return running_product_gradient(x, at.gradient);
  // Each running extreme is the last element so far that equalled its own.
  const Value places = masked(equal(x, at.result), iota_along(x.builder(), x.shape(), 1));
  const Value sources = swap_last_axes(accumulate(Reduction::Max, places, 1));
  const Value lines = swap_last_axes(at.gradient);
  return swap_last_axes(scatter(zeros_like(lines), sources, lines, Reduction::Sum, 2, 2));
}

}  // namespace tsrun::prim

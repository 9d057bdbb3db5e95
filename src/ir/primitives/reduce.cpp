#include "ir/primitives/reduce.h"

#include "ir/builder.h"

namespace tsrun::prim {
namespace {

/// For each element, the product of the others along `axes`. It does not divide, so zeros are fine.
Value product_of_others(Value x, const Ints& axes) {
  Ints order;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    if (!std::ranges::binary_search(axes, axis)) order.push_back(axis);
  }
  const auto kept = std::ssize(order);
  order = joined(order, axes);
  const Value moved = transpose(x, order);
  const Value lines = reshape(moved, {element_count(part_of(moved.shape(), 0, kept)),
                                      element_count(part_of(moved.shape(), kept, x.rank()))});
  const Value others = accumulate(Reduction::Product, lines, 1, true) *
                       accumulate(Reduction::Product, lines, 1, true, true);
  return transpose(reshape(others, moved.shape()), inverse_of(order));
}

}  // namespace

Gradient Reduce::gradient(const Backward& at) const {
  const Value x = at.x();
  Dims kept = x.shape();
  Dims across(kept.size(), Dim(1));
  for (const std::int64_t axis : axes) std::swap(kept[axis], across[axis]);
  const Value g = reshape(at.gradient, kept);
  if (reduction == Reduction::Sum) return broadcast_to(g, x.shape());
  if (reduction == Reduction::Product) return g * product_of_others(x, axes);
  if (favours_first) {
    const Reduction search = reduction == Reduction::Max ? Reduction::ArgMax : Reduction::ArgMin;
    const Value places = reshape(iota(x.builder(), element_count(across)), across);
    return masked(equal(places, reduce(search, x, axes, true)), g);
  }
  const Value is_extreme = equal(x, reshape(at.result, kept));
  return masked(is_extreme, g / sum(cast(is_extreme, g.dtype()), axes, true));
}

}  // namespace tsrun::prim

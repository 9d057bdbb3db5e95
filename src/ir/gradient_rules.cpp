#include "ir/gradient_rules.h"

#include "core/error.h"
#include "ir/algebra.h"
#include "ir/windows.h"

namespace tsrun {
namespace {

/// Sums over the axes along which `shape` was stretched.
Value sum_to(Value g, const Shape& shape) {
  const std::int64_t added = g.rank() - std::ssize(shape);
  Ints axes;
  for (std::int64_t axis = 0; axis < g.rank(); ++axis) {
    if (axis < added || shape[axis - added] != g.size(axis)) axes.push_back(axis);
  }
  return reshape(sum(g, axes), shape);
}

/// Later pieces hide a background. Other pieces never overlap.
Value piece_gradient(const prim::Assemble& assembled, std::size_t piece, Value g) {
  if (assembled.windows[piece] != Window::whole(assembled.shape))
    return slice(g, assembled.windows[piece]);
  std::vector<Value> pieces = {g};
  const std::vector<Window> windows(assembled.windows.begin() + piece, assembled.windows.end());
  for (const Window& later : std::span(windows).subspan(1))
    pieces.push_back(zeros(g.builder(), {g.dtype(), later.size}));
  return assemble(assembled.shape, pieces, windows);
}

/// For each element, the product of the others along `axes`. It does not divide, so zeros are fine.
Value product_of_others(Value x, const Ints& axes) {
  Ints order;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    if (!std::ranges::binary_search(axes, axis)) order.push_back(axis);
  }
  const auto kept = std::ssize(order);
  order = joined(order, axes);
  const Value moved = transpose(x, order);
  const std::int64_t rows = element_count(part_of(moved.shape(), 0, kept));
  const Value lines = reshape(moved, {rows, x.count() / rows});
  const Value others = accumulate(Reduction::Product, lines, 1, true) *
                       accumulate(Reduction::Product, lines, 1, true, true);
  return transpose(reshape(others, moved.shape()), inverse_of(order));
}

Value reduce_gradient(const prim::Reduce& reduced, Value x, Value result, Value g) {
  Shape kept = x.shape();
  Shape across(kept.size(), 1);
  for (const std::int64_t axis : reduced.axes) std::swap(kept[axis], across[axis]);
  g = reshape(g, kept);
  if (reduced.reduction == Reduction::Sum) return broadcast_to(g, x.shape());
  if (reduced.reduction == Reduction::Product) return g * product_of_others(x, reduced.axes);
  if (reduced.favours_first) {
    const Reduction search =
        reduced.reduction == Reduction::Max ? Reduction::ArgMax : Reduction::ArgMin;
    const Value places = reshape(iota(x.builder(), element_count(across)), across);
    return masked(equal(places, reduce(search, x, reduced.axes, true)), g);
  }
  const Value is_extreme = equal(x, reshape(result, kept));
  return masked(is_extreme, g / sum(cast(is_extreme, g.dtype()), reduced.axes, true));
}

/// x[:, i + distance, :] at each i, and 0 past the end.
Value ahead(Value x, std::int64_t distance) {
  Window window = Window::whole(x.shape());
  window.size[1] -= distance;
  return embed(slice_axis(x, 1, distance, window.size[1]), window, x.shape(), scalar_like(x, 0));
}

/// Solves s[i] = g[i] + x[i + 1] * s[i + 1] by doubling, which again needs no division.
Value running_product_gradient(Value x, Value g) {
  Value factor = ahead(x, 1);
  for (std::int64_t distance = 1; distance < x.size(1); distance *= 2) {
    g = g + factor * ahead(g, distance);
    factor = factor * ahead(factor, distance);
  }
  return g * accumulate(Reduction::Product, x, 1, true);
}

Value accumulate_gradient(Reduction reduction, Value x, Value result, Value g) {
  if (reduction == Reduction::Sum) return accumulate(reduction, g, 1, false, true);
  if (reduction == Reduction::Product) return running_product_gradient(x, g);
  // Each running extreme is the last element so far that equalled its own.
  const Value places = masked(equal(x, result), iota_along(x.builder(), x.shape(), 1));
  const Value sources = swap_last_axes(accumulate(Reduction::Max, places, 1));
  const Value lines = swap_last_axes(g);
  return swap_last_axes(scatter(zeros_like(lines), sources, lines, Reduction::Sum, 2, 2));
}

Value scatter_gradient(std::optional<Reduction> combine, const std::vector<Value>& inputs,
                       bool of_table, Value result, Value g) {
  const Value indices = inputs[1];
  const Value updates = inputs[2];
  const auto pick = [&](Value table) { return gather(table, indices, 2, 1); };
  if (combine == Reduction::Sum) return of_table ? g : pick(g);
  if (combine == Reduction::Product) {
    if (of_table) return scatter(g, indices, updates, combine, 2, 1);
    const Value is_zero = equal(updates, 0);
    const Value zero = cast(is_zero, g.dtype());
    const Value others =
        pick(scatter(g * inputs[0], indices, updates + zero, combine, 2, 1)) / (updates + zero);
    return masked(equal(pick(scatter(zeros_like(g), indices, zero, Reduction::Sum, 2, 1)), zero),
                  others);
  }
  if (combine) {
    const Value table_wins = equal(inputs[0], result);
    const Value update_wins = equal(updates, pick(result));
    const Value share = g / scatter(cast(table_wins, g.dtype()), indices,
                                    cast(update_wins, g.dtype()), Reduction::Sum, 2, 1);
    return of_table ? masked(table_wins, share) : masked(update_wins, pick(share));
  }
  if (of_table) return scatter(g, indices, zeros_like(updates), std::nullopt, 2, 1);
  // Of several updates to one place, only the last counts.
  const Value turns = broadcast_to(iota(g.builder(), indices.size(1)), indices.shape());
  const Value last = scatter(zeros(g.builder(), {DType::Int64, {g.size(0), g.size(2)}}), indices,
                             turns, std::nullopt, 1, 1);
  const Value counts = equal(gather(last, indices, 1, 1), turns);
  return masked(reshape(counts, {g.size(0), 1, indices.size(1), 1}), pick(g));
}

}  // namespace

std::vector<Value> inputs_of(Value value) {
  std::vector<Value> inputs;
  for (const ValueId input : value.builder().program()[value.id()].inputs)
    inputs.emplace_back(value.builder(), input);
  return inputs;
}

std::optional<Value> input_gradient(Value result, std::size_t input, Value gradient) {
  using Result = std::optional<Value>;
  const Primitive primitive = result.builder().program()[result.id()].primitive;
  const std::vector<Value> inputs = inputs_of(result);
  const Value x = inputs[input];
  const Value g = gradient;
  return std::visit(
      Overloaded{
          [&](const prim::Mark& mark) { return mark.stops_gradient ? Result() : g; },
          [&](const prim::Map& p) { return scalar_gradient(p.function, inputs, input, result, g); },
          [&](const prim::Reshape&) -> Result { return reshape(g, x.shape()); },
          [&](const prim::Transpose& p) -> Result { return transpose(g, inverse_of(p.order)); },
          [&](const prim::Broadcast&) -> Result { return sum_to(g, x.shape()); },
          [&](const prim::Assemble& p) -> Result { return piece_gradient(p, input, g); },
          [&](const prim::Gather&) -> Result {
            return scatter(zeros_like(x), inputs[1], g, Reduction::Sum, 2, 1);
          },
          [&](const prim::Scatter& p) -> Result {
            return scatter_gradient(p.combine, inputs, input == 0, result, g);
          },
          [&](const prim::Unfold& p) -> Result { return fold(g, p.sliding, x.shape()); },
          [&](const prim::Fold& p) -> Result { return unfold(g, p.sliding); },
          [&](const prim::Accumulate& p) -> Result {
            return accumulate_gradient(p.reduction, x, result, g);
          },
          [&](const prim::Reduce& p) -> Result { return reduce_gradient(p, x, result, g); },
          [&](const prim::MatMul&) -> Result {
            return input == 0 ? matmul(g, swap_last_axes(inputs[1]))
                              : matmul(swap_last_axes(inputs[0]), g);
          },
          [](const auto&) -> Result {
            throw std::logic_error("a primitive has no gradient rule");
          }},
      primitive);
}

}  // namespace tsrun

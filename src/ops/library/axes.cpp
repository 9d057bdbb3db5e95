// Ops that name their axes by number, so that they serve any rank.

#include "ops/library/elementwise.h"
#include "ops/library/subscript.h"

namespace tsrun {
namespace {

using namespace params;

Datum moveaxis(Call& call) {
  const Value x = call.tensor("a");
  const Ints from = call.axes("source", x.rank());
  const Ints to = call.axes("destination", x.rank());
  if (from.size() != to.size()) throw call.error("destination", "needs as many axes as 'source'");
  Ints order(x.rank(), -1);
  for (std::size_t i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  for (const std::int64_t axis : axis_range(0, x.rank())) {
    if (std::ranges::count(from, axis) == 0) *std::ranges::find(order, -1) = axis;
  }
  return transpose(x, order);
}

Datum align(Call& call) {
  const Value x = call.tensor("x");
  const std::int64_t rank = call.tensor("like").rank();
  if (x.rank() <= 1 && x.count() == 1) return reshape(x, {});
  const std::int64_t trailing = rank - call.axis(rank) - x.rank();
  if (trailing < 0)
    throw call.error("x", "has too many axes: ", x.shape(), " from that axis on in ",
                     call.tensor("like").shape());
  return reshape(x, joined(x.shape(), Dims(trailing, Dim(1))));
}

Datum slice_axes(Call& call) {
  const Value x = call.tensor("x");
  const Dims starts = call.dims("starts");
  const Dims ends = call.dims("ends");
  const Ints steps = call.has("steps") ? call.integers("steps") : Ints(starts.size(), 1);
  const Ints axes = call.has("axis") ? call.axes("axis", x.rank())
                                     : axis_range(0, std::min(std::ssize(starts), x.rank()));
  if (ends.size() != starts.size() || steps.size() != starts.size() ||
      axes.size() != starts.size()) {
    throw Error("slice_axes needs a start, an end and a step for each of the axes ", axes,
                ", but has ", starts, ", ", ends, " and ", steps);
  }
  std::vector<Subscript> items(x.rank());
  for (std::size_t i = 0; i < axes.size(); ++i)
    items[axes[i]] = {.start = starts[i], .stop = ends[i], .step = steps[i]};
  return subscript(x, std::move(items));
}

/// For each of the indices, the row-major position in `x` of the element that it names.
Value positions_along(Call& call, Value x) {
  Value indices = cast(call.tensor("indices"), DType::Int64);
  const std::int64_t axis = call.axis(x.rank());
  if (indices.rank() != x.rank())
    throw call.error("indices", "must have the rank of ", x.shape(), ", not the shape ",
                     indices.shape());
  const Dim size = x.size(axis);
  const Dims strides = row_major_strides(x.shape());
  // Looking them up checks their range.
  indices = gather(iota(x.builder(), x.size(axis)),
                   select((indices < 0) & !(indices < -size), indices + size, indices), 0);
  Value positions = indices * strides[axis];
  for (const std::int64_t other : axis_range(0, x.rank())) {
    if (other == axis) continue;
    if (!x.builder().require(indices.size(other) <= x.size(other))) {
      throw call.error("indices", "has the shape ", indices.shape(), ", and ", indices.size(other),
                       " exceeds the ", x.size(other), " of ", x.shape());
    }
    positions = positions + iota_along(x.builder(), indices.shape(), other) * strides[other];
  }
  return positions;
}

Datum take_along_axis(Call& call) {
  const Value x = call.tensor("x");
  return gather(reshape(x, {x.count()}), positions_along(call, x), 0);
}

Datum put_along_axis(Call& call) {
  constexpr std::array<std::optional<Reduction>, 5> combine = {
      std::nullopt, Reduction::Sum, Reduction::Product, Reduction::Max, Reduction::Min};
  const Value x = call.tensor("x");
  const std::size_t chosen = call.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (chosen > 0 && !is_number(x.dtype()))
    throw call.error("x", "must be integer or float, not ", x.dtype());
  const Value positions = positions_along(call, x);
  const Value flat = reshape(x, {x.count()});
  const Value values = broadcast_to(call.tensor("values"), positions.shape());
  return reshape(chosen < combine.size() ? scatter(flat, positions, values, combine[chosen])
                                         : scatter_mean(flat, positions, values),
                 x.shape());
}

template <bool is_upper>
Datum triangle(Call& call) {
  const Value x = call.tensor("x");
  if (x.rank() < 2) throw call.error("x", "must have two axes or more, not ", x.shape());
  const Value offsets =
      iota(call.builder(), x.size(-1)) - expand_dims(iota(call.builder(), x.size(-2)), 1);
  const Value k = reshape(call.number_as("k", DType::Int64), {});
  return select(is_upper ? k <= offsets : offsets <= k, x, zeros(call.builder(), {x.dtype(), {}}));
}

}  // namespace

void add_axis_ops(Registry& ops) {
  const Param indices = tensor("indices", dtypes::integers).apart();
  const Param diagonal = tensor("k", dtypes::integers).apart().otherwise(0);
  ops.add({.name = "moveaxis",
           .doc = "Moves some axes to other places. The rest keep their order.",
           .params = {tensor("a"), integers("source"), integers("destination")},
           .lower = moveaxis},
          {"shape(moveaxis(zeros([2, 3, 4]), 0, -1))", "[3, 4, 2]"});
  ops.add({.name = "align",
           .doc = "Adds trailing axes of size 1 to x, so that its first axis lines up with that "
                  "`axis` of `like` when the two broadcast.",
           .params = {tensor("x"), tensor("like").apart(), integer("axis")},
           .lower = align},
          {"shape(align(zeros([3]), zeros([2, 3, 4, 5]), axis=1))", "[3, 1, 1]"});
  ops.add({.name = "slice_axes",
           .doc = "starts[i]:ends[i]:steps[i] along each of some axes: by default the first ones.",
           .params = {tensor("x"), integers("starts"), integers("ends"),
                      integers("steps").or_none(), integers("axis").or_none()},
           .lower = slice_axes},
          {"slice_axes([[1, 2, 3], [4, 5, 6]], [1], [3], axis=1)", "[[2, 3], [5, 6]]"});
  ops.add({.name = "take_along_axis",
           .doc = "Picks one element of x for each index. The index gives the position along "
                  "`axis`, and its own place in `indices` gives the position along the other axes. "
                  "Negative indices count from the end.",
           .params = {tensor("x"), indices, integer("axis")},
           .lower = take_along_axis},
          {"take_along_axis([[1, 2], [3, 4]], [[1], [0]], axis=1)", "[[2], [3]]"});
  ops.add({.name = "put_along_axis",
           .doc = "A copy of x with the values written where take_along_axis would read. With the "
                  "reduction add, mul, max, min or mean, they are combined with the elements that "
                  "are there.",
           .params = {tensor("x"), indices, tensor("values"), integer("axis"),
                      text("reduction").keyword().otherwise("none")},
           .lower = put_along_axis},
          {"put_along_axis([[1, 2], [3, 4]], [[1], [0]], 9, axis=1)", "[[1, 9], [9, 4]]"});
  ops.add({.name = "tril",
           .doc = "Each matrix with zeros above its kth diagonal.",
           .params = {tensor("x"), diagonal},
           .lower = triangle<false>},
          {"tril([[1, 2], [3, 4]])", "[[1, 0], [3, 4]]"});
  ops.add({.name = "triu",
           .doc = "Each matrix with zeros below its kth diagonal.",
           .params = {tensor("x"), diagonal},
           .lower = triangle<true>},
          {"triu([[1, 2], [3, 4]])", "[[1, 2], [0, 4]]"});
  ops.add({.name = "broadcast_dynamic_shape",
           .doc = "The int64 shape that two shapes broadcast to.",
           .params = {integers("shape_x"), integers("shape_y")},
           .lower =
               [](Call& call) {
                 const Dims both =
                     broadcast_shapes(call.builder(), call.shape("shape_x"), call.shape("shape_y"));
                 return call.builder().sizes(both, DType::Int64, {std::ssize(both)});
               }},
          {"broadcast_dynamic_shape([3, 1], [2, 1, 4])", "[2, 3, 4]"});
}

}  // namespace tsrun

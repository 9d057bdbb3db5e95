#include <numeric>
#include <utility>

#include "ir/size_arithmetic.h"
#include "ops/call.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

using namespace params;

/// More results than this are surely a mistake, and would take all memory to describe.
constexpr std::int64_t most_parts = 1'000'000;

Datum stack(Call& call) {
  std::vector<Value> values = call.tensors("values");
  const Dims first = values[0].shape();
  const std::int64_t axis = call.axis(values[0].rank() + 1);
  for (Value& value : values) {
    if (!require_equal(call.builder(), value.shape(), first)) {
      throw Error("cannot stack ", first, " and ", value.shape(), ": ",
                  difference(first, value.shape()))
          .as_misfit();
    }
    value = expand_dims(value, axis);
  }
  return concat(values, axis);
}

std::vector<Value> cut(Value x, std::int64_t axis, const Dims& sizes) {
  std::vector<Value> parts;
  Dim start;
  for (const Dim size : sizes) {
    parts.push_back(slice_axis(x, axis, start, size));
    start += size;
  }
  return parts;
}

Dims equal_sizes(Value x, std::int64_t axis, std::int64_t parts) {
  if (parts > most_parts) throw Error("cannot make ", parts, " parts: the limit is ", most_parts);
  if (parts <= 0 || !x.builder().require(equals(x.size(axis) % parts, 0))) {
    throw Error("cannot split axis ", axis, " of ", x.shape(), ", of size ", x.size(axis),
                ", into ", parts, " equal parts");
  }
  return Dims(parts, x.size(axis) / parts);
}

Datum lower_split(Call& call) {
  constexpr std::string_view splits = "num_or_size_splits";
  const Value x = call.tensor("value");
  const std::int64_t axis = call.axis(x.rank());
  Builder& builder = call.builder();
  if (read_sizes(builder, call.datum(splits)).shape.empty())
    return cut(x, axis, equal_sizes(x, axis, call.integer(splits)));
  Dims sizes = call.dims(splits);
  if (builder.late_sizes() == LateSizes::Unknown && std::ranges::count(sizes, Dim(-1)) == 0) {
    const Dim spare = x.size(axis) - std::accumulate(sizes.begin(), sizes.end(), Dim());
    for (Dim& size : sizes) size = size.is_fixed() ? size : max(or_rest(size, spare + size), 0);
  }
  const auto open =
      std::ranges::find_if(sizes, [&](Dim size) { return !builder.expect(!equals(size, -1)); });
  Dim rest = x.size(axis);
  for (auto size = sizes.begin(); size != sizes.end(); ++size) rest -= size == open ? 0 : *size;
  if (open != sizes.end()) *open = std::exchange(rest, 0);
  if (!std::ranges::all_of(sizes, [&](Dim size) { return builder.require(size >= 0); }) ||
      !builder.require(equals(rest, 0))) {
    throw Error("cannot split axis ", axis, " of ", x.shape(), ", of size ", x.size(axis),
                ", into the sizes ", call.dims(splits));
  }
  return cut(x, axis, sizes);
}

Datum unstack(Call& call) {
  const Value x = call.tensor("value");
  const std::int64_t axis = call.axis(x.rank());
  const std::int64_t count =
      call.has("num") ? call.integer("num") : call.builder().fix(x.size(axis));
  if (!call.builder().require(equals(x.size(axis), count)))
    throw call.error("num", "is ", count, ", but the axis has size ", x.size(axis));
  if (count > most_parts) throw Error("cannot make ", count, " parts: the limit is ", most_parts);
  Dims shape = x.shape();
  shape.erase(shape.begin() + axis);
  std::vector<Value> parts = cut(x, axis, Dims(count, Dim(1)));
  for (Value& part : parts) part = reshape(part, shape);
  return parts;
}

Datum tile(Call& call) {
  const Value x = call.tensor("input");
  const Dims multiples = call.shape("multiples");
  if (std::ssize(multiples) != x.rank()) {
    throw call.error("multiples", "needs one entry for each axis of ", x.shape(), ", but is ",
                     multiples);
  }
  Dims spaced;
  Dims repeated;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    spaced.insert(spaced.end(), {1, x.size(axis)});
    repeated.insert(repeated.end(), {multiples[axis], x.size(axis)});
  }
  const Value tiled = broadcast_to(reshape(x, spaced), repeated);
  Dims shape = x.shape();
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) shape[axis] *= multiples[axis];
  return reshape(tiled, shape);
}

/// Pads one axis with its mirror image, less the `skip` elements at the edge.
Value mirror(Value x, std::int64_t axis, Dim before, Dim after, std::int64_t skip) {
  const Dim size = x.size(axis);
  if (before == 0 && after == 0) return x;
  if (!x.builder().require(max(before, after) <= max(size - skip, 0))) {
    throw Error("cannot mirror ", max(before, after), " elements along axis ", axis, " of ",
                x.shape(), ": it has only ", max(size - skip, 0));
  }
  return concat({slice_axis(x, axis, before - 1 + skip, before, -1), x,
                 slice_axis(x, axis, size - 1 - skip, after, -1)},
                axis);
}

/// Pads one axis with its edge elements, or with those from its other end.
Value continued(Value x, std::int64_t axis, Dim before, Dim after, bool wraps) {
  const Dim size = x.size(axis);
  if (before == 0 && after == 0) return x;
  if (!x.builder().require(size >= min(before + after, 1)))
    throw Error("cannot continue axis ", axis, " of ", x.shape(), ", which is empty");
  const Value places = iota(x.builder(), before + size + after) - before;
  return gather(x,
                wraps ? map(Scalar::FloorMod, {places, size_like(places, size)})
                      : minimum(maximum(places, 0), size_like(places, size - 1)),
                axis);
}

/// A [before, after] pair for each axis.
Dims read_paddings(Call& call, const Dims& shape) {
  const Ints axes = call.axes("axis", std::ssize(shape));
  const SizeTensor table = read_sizes(call.builder(), call.datum("paddings"));
  if (table.shape != Shape{std::ssize(axes), 2} && table.elements.size() + axes.size() > 0) {
    throw call.error("paddings", "needs a [before, after] pair for each ",
                     call.has("axis") ? "named " : "", "axis of ", shape, ", but has the shape ",
                     table.shape);
  }
  Dims paddings(2 * shape.size());
  for (std::size_t i = 0; const Dim padding : table.elements) {
    const std::int64_t axis = axes[i / 2];
    if (padding == INT64_MIN || (!call.flag("crop") && !call.builder().require(padding >= 0)))
      throw call.error("paddings", "has the negative size ", padding);
    if (padding.is_fixed())
      element_count(Shape{std::abs(padding.fixed())});  // Throws before a sum can overflow.
    paddings[2 * axis + i++ % 2] = padding;
  }
  return paddings;
}

Datum pad(Call& call) {
  Value x = call.tensor("tensor");
  const Dims paddings = read_paddings(call, x.shape());
  const std::size_t mode =
      call.choice("mode", {"CONSTANT", "REFLECT", "SYMMETRIC", "EDGE", "WRAP"});
  const auto added = [&](Dim padding) { return call.flag("crop") ? max(padding, 0) : padding; };
  Dims shape = x.shape();
  Window inside = Window::whole(shape);
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    const Dim before = inside.start[axis] = added(paddings[2 * axis]);
    const Dim after = added(paddings[2 * axis + 1]);
    shape[axis] += paddings[2 * axis] + paddings[2 * axis + 1];
    inside.size[axis] = shape[axis] - before - after;
    // A constant needs nothing of the axis, so what one end adds the other may crop.
    if (!call.builder().require((mode == 0 ? shape[axis] : inside.size[axis]) >= 0))
      throw call.error("paddings", "would crop more than all of axis ", axis);
    if (inside.size[axis] != x.size(axis)) inside.size[axis] = max(inside.size[axis], 0);
    x = slice_axis(x, axis, before - paddings[2 * axis], inside.size[axis]);
    if (mode == 1 || mode == 2) x = mirror(x, axis, before, after, mode == 1 ? 1 : 0);
    if (mode > 2) x = continued(x, axis, before, after, mode == 4);
  }
  if (mode != 0) return x;
  return embed(x, inside, shape,
               call.has("constant_values") ? call.tensor("constant_values")
                                           : zeros(call.builder(), {x.dtype(), {}}));
}

Value rolled(Value x, std::int64_t axis, Dim shift) {
  const Dim size = x.size(axis);
  const Dim moved = shift % max(size, 1);
  return concat({slice_axis(x, axis, size - moved, moved), slice_axis(x, axis, 0, size - moved)},
                axis);
}

Datum roll(Call& call) {
  const Value input = call.tensor("x");
  const Dims shifts = call.dims("shift");
  const Ints axes = call.has("axis") ? call.axes("axis", input.rank()) : Ints{0};
  if (shifts.size() != 1 && shifts.size() != axes.size())
    throw call.error("shift", "must be one number, or one for each axis, not ", shifts);
  Value x = call.has("axis") ? input : reshape(input, {input.count()});
  for (std::size_t i = 0; i < axes.size(); ++i)
    x = rolled(x, axes[i], shifts[shifts.size() == 1 ? 0 : i]);
  return reshape(x, input.shape());
}

/// Each position, as often as its count says.
Tensor repeated_positions(const std::vector<Tensor>& given) {
  const std::span counts = given[0].elements<std::int64_t>();
  std::int64_t total = 0;
  for (const std::int64_t count : counts) {
    if (count < 0 || __builtin_add_overflow(total, count, &total))
      throw Error("cannot repeat an element ", count, " times").as(Error::Kind::Runtime);
  }
  Tensor positions({DType::Int64, {total}});
  std::int64_t* next = positions.elements<std::int64_t>().data();
  for (std::int64_t i = 0; i < std::ssize(counts); ++i) next = std::fill_n(next, counts[i], i);
  return positions;
}

Datum repeat(Call& call) {
  const Value input = call.tensor("x");
  const Value x = call.has("axis") ? input : reshape(input, {input.count()});
  const std::int64_t axis = call.has("axis") ? call.axis(x.rank()) : 0;
  const Value counts = call.number_as("repeats", DType::Int64);
  if (counts.rank() > 0) {
    return gather(x,
                  host_call_with_late_sizes("repeat", {broadcast_to(counts, {x.size(axis)})},
                                            DType::Int64, {std::nullopt}, repeated_positions),
                  axis);
  }
  const Dim times = call.size("repeats");
  Dims spread = x.shape();
  spread.insert(spread.begin() + axis + 1, times);
  Dims shape = x.shape();
  shape[axis] *= times;
  return reshape(broadcast_to(expand_dims(x, axis + 1), spread), shape);
}

}  // namespace

void add_joining_ops(Registry& ops) {
  ops.add({.name = "concat",
           .aliases = {"concatenate"},
           .doc = "Joins tensors along an axis that they have.",
           .params = {tensors("values"), integer("axis").otherwise(0)},
           .lower =
               [](Call& call) {
                 const std::vector<Value> values = call.tensors("values");
                 return concat(values, call.axis(values[0].rank()));
               }},
          {"concat([[1, 2], [3]])", "[1, 2, 3]"});
  ops.add({.name = "stack",
           .aliases = {"pack"},
           .doc = "Joins tensors of one shape along a new axis.",
           .params = {tensors("values"), integer("axis").otherwise(0)},
           .lower = stack},
          {"stack([[1, 2], [3, 4]], axis=1)", "[[1, 3], [2, 4]]"});
  ops.add(
      {.name = "split",
       .doc =
           "Cuts a tensor along an axis into several results. One number says how many equal parts "
           "to make. A list gives the size of each part, and one size may be -1 for the rest.",
       .params = {tensor("value"), integers("num_or_size_splits"), integer("axis").otherwise(0)},
       .lower = lower_split},
      {"split([1, 2, 3, 4], [1, -1])", "[1], [2, 3, 4]"});
  ops.add({.name = "unstack",
           .aliases = {"unpack"},
           .doc = "Several results: one for each position along an axis, which is dropped.",
           .params = {tensor("value"), integer("num").or_none(), integer("axis").otherwise(0)},
           .lower = unstack},
          {"unstack([[1, 2], [3, 4]], axis=1)", "[1, 3], [2, 4]"});
  ops.add(
      {.name = "roll",
       .doc = "Shifts the elements along some axes. Those that pass the end come back in at the "
              "start. Without an axis, it rolls the flattened tensor and then restores the shape.",
       .params = {tensor("x"), integers("shift"), integers("axis").or_none()},
       .lower = roll},
      {"roll([1, 2, 3], 1)", "[3, 1, 2]"});
  ops.add({.name = "repeat",
           .doc = "Repeats each element along an axis. `repeats` is one count for all elements, or "
                  "a count for each. Without an axis, x is flattened first.",
           .params = {tensor("x"), tensor("repeats", dtypes::integers).apart(),
                      integer("axis").or_none()},
           .lower = repeat},
          {"repeat([1, 2], 2)", "[1, 1, 2, 2]"});
  ops.add({.name = "tile",
           .doc = "Repeats the input multiples[i] times along axis i.",
           .params = {tensor("input"), integers("multiples")},
           .lower = tile},
          {"tile([1, 2], [2])", "[1, 2, 1, 2]"});
  ops.add({.name = "pad",
           .doc = "Adds elements at both ends of some axes, or all. `paddings` has a pair [before, "
                  "after] for each axis. The mode CONSTANT adds constant_values, or zeros. REFLECT "
                  "mirrors the tensor without repeating its edge, and SYMMETRIC mirrors it with "
                  "the edge. EDGE repeats the edge, and WRAP continues from the other end. With "
                  "`crop`, negative sizes take elements away.",
           .params = {tensor("tensor"), integers("paddings"), text("mode").otherwise("CONSTANT"),
                      tensor("constant_values").or_none(), integers("axis").or_none(),
                      flag("crop").keyword()},
           .lower = pad},
          {"pad([1, 2, 3], [[2, 1]])", "[0, 0, 1, 2, 3, 0]"});
}

}  // namespace tsrun

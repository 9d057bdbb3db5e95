#include <utility>

#include "ops/call.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

using namespace params;

/// More results than this are surely a mistake, and would take all memory to describe.
constexpr std::int64_t most_parts = 1'000'000;

Datum stack(Call& call) {
  std::vector<Value> values = call.tensors("values");
  const Shape first = values[0].shape();
  const std::int64_t axis = call.axis(values[0].rank() + 1);
  for (Value& value : values) {
    if (value.shape() != first) {
      throw Error("cannot stack ", first, " and ", value.shape(), ": ",
                  difference(first, value.shape()));
    }
    value = expand_dims(value, axis);
  }
  return concat(values, axis);
}

std::vector<Value> cut(Value x, std::int64_t axis, const Ints& sizes) {
  std::vector<Value> parts;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    parts.push_back(slice_axis(x, axis, start, size));
    start += size;
  }
  return parts;
}

Ints equal_sizes(Value x, std::int64_t axis, std::int64_t parts) {
  if (parts > most_parts) throw Error("cannot make ", parts, " parts: the limit is ", most_parts);
  if (parts <= 0 || x.size(axis) % parts != 0) {
    throw Error("cannot split axis ", axis, " of ", x.shape(), ", of size ", x.size(axis),
                ", into ", parts, " equal parts");
  }
  return Ints(parts, x.size(axis) / parts);
}

Datum lower_split(Call& call) {
  constexpr std::string_view splits = "num_or_size_splits";
  const Value x = call.tensor("value");
  const std::int64_t axis = call.axis(x.rank());
  if (read_integers(call.builder(), call.datum(splits)).rank() == 0) {
    return cut(x, axis, equal_sizes(x, axis, call.integer(splits)));
  }
  Ints sizes = call.integers(splits);
  std::int64_t rest = x.size(axis);
  for (const std::int64_t size : sizes)
    rest -= std::clamp<std::int64_t>(size, 0, std::max<std::int64_t>(rest + 1, 0));
  if (const auto open = std::ranges::find(sizes, -1); open != sizes.end())
    *open = std::exchange(rest, 0);
  if (rest != 0 || std::ranges::any_of(sizes, [](std::int64_t size) { return size < 0; })) {
    throw Error("cannot split axis ", axis, " of ", x.shape(), ", of size ", x.size(axis),
                ", into the sizes ", call.integers(splits));
  }
  return cut(x, axis, sizes);
}

Datum unstack(Call& call) {
  const Value x = call.tensor("value");
  const std::int64_t axis = call.axis(x.rank());
  if (call.has("num") && call.integer("num") != x.size(axis)) {
    throw call.error("num", "is ", call.integer("num"), ", but the axis has size ", x.size(axis));
  }
  if (x.size(axis) == 0) return std::vector<Value>();
  Shape shape = x.shape();
  shape.erase(shape.begin() + axis);
  std::vector<Value> parts = cut(x, axis, equal_sizes(x, axis, x.size(axis)));
  for (Value& part : parts) part = reshape(part, shape);
  return parts;
}

Datum tile(Call& call) {
  const Value x = call.tensor("input");
  const Shape multiples = call.shape("multiples");
  if (std::ssize(multiples) != x.rank()) {
    throw call.error("multiples", "needs one entry for each axis of ", x.shape(), ", but is ",
                     multiples);
  }
  Shape spaced;
  Shape repeated;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    spaced.insert(spaced.end(), {1, x.size(axis)});
    repeated.insert(repeated.end(), {multiples[axis], x.size(axis)});
  }
  const Value tiled = broadcast_to(reshape(x, spaced), repeated);
  Shape shape = x.shape();
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) shape[axis] *= multiples[axis];
  return reshape(tiled, shape);
}

/// Pads one axis with its mirror image, less the `skip` elements at the edge.
Value mirror(Value x, std::int64_t axis, std::int64_t before, std::int64_t after,
             std::int64_t skip) {
  const std::int64_t size = x.size(axis);
  if (before == 0 && after == 0) return x;
  if (std::max(before, after) > size - skip) {
    throw Error("cannot mirror ", std::max(before, after), " elements along axis ", axis, " of ",
                x.shape(), ": it has only ", std::max<std::int64_t>(size - skip, 0));
  }
  return concat({slice_axis(x, axis, before - 1 + skip, before, -1), x,
                 slice_axis(x, axis, size - 1 - skip, after, -1)},
                axis);
}

/// Pads one axis with its edge elements, or with those from its other end.
Value continued(Value x, std::int64_t axis, std::int64_t before, std::int64_t after, bool wraps) {
  const std::int64_t size = x.size(axis);
  if (before == 0 && after == 0) return x;
  if (size == 0) throw Error("cannot continue axis ", axis, " of ", x.shape(), ", which is empty");
  const Value places = iota(x.builder(), before + size + after) - static_cast<double>(before);
  const auto length = static_cast<double>(size);
  return gather(x,
                wraps ? map(Scalar::FloorMod, {places, scalar_like(places, length)})
                      : minimum(maximum(places, 0), length - 1),
                axis);
}

/// A [before, after] pair for each axis.
Ints read_paddings(Call& call, const Shape& shape) {
  const Ints axes = call.axes("axis", std::ssize(shape));
  const Tensor table = read_integers(call.builder(), call.datum("paddings"));
  if (table.shape() != Shape{std::ssize(axes), 2} && table.count() + std::ssize(axes) > 0) {
    throw call.error("paddings", "needs a [before, after] pair for each ",
                     call.has("axis") ? "named " : "", "axis of ", shape, ", but has the shape ",
                     table.shape());
  }
  Ints paddings(2 * shape.size());
  for (std::size_t i = 0; const std::int64_t padding : table.elements<std::int64_t>()) {
    const std::int64_t axis = axes[i / 2];
    if (padding < 0 && (!call.flag("crop") || padding == INT64_MIN))
      throw call.error("paddings", "has the negative size ", padding);
    element_count({std::abs(padding)});  // Throws before a sum can overflow.
    paddings[2 * axis + i++ % 2] = padding;
  }
  return paddings;
}

Datum pad(Call& call) {
  Value x = call.tensor("tensor");
  const Ints paddings = read_paddings(call, x.shape());
  const std::size_t mode =
      call.choice("mode", {"CONSTANT", "REFLECT", "SYMMETRIC", "EDGE", "WRAP"});
  Shape shape = x.shape();
  Window inside = Window::whole(shape);
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    const std::int64_t before = inside.start[axis] = std::max<std::int64_t>(paddings[2 * axis], 0);
    const std::int64_t after = std::max<std::int64_t>(paddings[2 * axis + 1], 0);
    shape[axis] += paddings[2 * axis] + paddings[2 * axis + 1];
    inside.size[axis] = shape[axis] - before - after;
    // A constant needs nothing of the axis, so what one end adds the other may crop.
    if ((mode == 0 ? shape[axis] : inside.size[axis]) < 0)
      throw call.error("paddings", "would crop more than all of axis ", axis);
    inside.size[axis] = std::max<std::int64_t>(inside.size[axis], 0);
    x = slice_axis(x, axis, before - paddings[2 * axis], inside.size[axis]);
    if (mode == 1 || mode == 2) x = mirror(x, axis, before, after, mode == 1 ? 1 : 0);
    if (mode > 2) x = continued(x, axis, before, after, mode == 4);
  }
  if (mode != 0) return x;
  return embed(x, inside, shape,
               call.has("constant_values") ? call.tensor("constant_values")
                                           : zeros(call.builder(), {x.dtype(), {}}));
}

}  // namespace

void add_joining_ops(Registry& ops) {
  ops.add({.name = "concat",
           .doc = "Joins tensors along an axis that they have.",
           .params = {tensors("values"), integer("axis").otherwise(0)},
           .lower = [](Call& call) {
             const std::vector<Value> values = call.tensors("values");
             return concat(values, call.axis(values[0].rank()));
           }});
  ops.add({.name = "stack",
           .aliases = {"pack"},
           .doc = "Joins tensors of one shape along a new axis.",
           .params = {tensors("values"), integer("axis").otherwise(0)},
           .lower = stack});
  ops.add(
      {.name = "split",
       .doc = "Several results: that many equal parts, or parts of those sizes (one may be -1).",
       .params = {tensor("value"), integers("num_or_size_splits"), integer("axis").otherwise(0)},
       .lower = lower_split});
  ops.add({.name = "unstack",
           .aliases = {"unpack"},
           .doc = "Several results: one for each position along an axis, which is dropped.",
           .params = {tensor("value"), integer("num").or_none(), integer("axis").otherwise(0)},
           .lower = unstack});
  ops.add({.name = "tile",
           .doc = "Repeats the input multiples[i] times along axis i.",
           .params = {tensor("input"), integers("multiples")},
           .lower = tile});
  ops.add({.name = "pad",
           .doc =
               "Adds [before, after] elements along some axes, or all: constant_values (zeros by "
               "default), a mirror image without the edge (mode REFLECT) or with it (SYMMETRIC), "
               "the EDGE, or the other end (WRAP). With `crop`, negative sizes take elements away.",
           .params = {tensor("tensor"), integers("paddings"), text("mode").otherwise("CONSTANT"),
                      tensor("constant_values").or_none(), integers("axis").or_none(),
                      flag("crop").keyword()},
           .lower = pad});
}

}  // namespace tsrun

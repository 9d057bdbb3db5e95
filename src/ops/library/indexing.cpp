#include "ir/size_arithmetic.h"
#include "ops/call.h"
#include "ops/library/subscript.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

using namespace params;
using Kind = Subscript::Kind;

std::optional<Dim> slice_bound(Builder& builder, const Datum& bound) {
  if (bound.is(Datum::Kind::None)) return std::nullopt;
  const auto [shape, elements] = read_sizes(builder, bound);
  if (!shape.empty()) throw Error("the bounds of a slice must be single integers").at(bound.span);
  return elements[0];
}

Subscript to_subscript(Builder& builder, const Datum& item) {
  if (item.is(Datum::Kind::None)) return {.kind = Kind::NewAxis};
  if (item.is(Datum::Kind::Ellipsis)) return {.kind = Kind::Ellipsis};
  if (item.is(Datum::Kind::Slice)) {
    return {.kind = Kind::Range,
            .start = slice_bound(builder, item.items[0]),
            .stop = slice_bound(builder, item.items[1]),
            .step = builder.fix(slice_bound(builder, item.items[2]).value_or(1)),
            .span = item.span};
  }
  const bool is_empty_list = item.is(Datum::Kind::List) && item.items.empty();
  const Value indices =
      is_empty_list ? to_value(builder, item, DType::Int32) : to_value(builder, item);
  if (!is_integer(indices.dtype())) {
    throw Error("an index must be an integer, not ", indices.dtype()).at(item.span);
  }
  if (indices.rank() == 0 &&
      (indices.constant() != nullptr || builder.sizes_in(indices) != nullptr)) {
    return {.kind = Kind::Position, .start = slice_bound(builder, indices), .span = item.span};
  }
  return {.kind = Kind::Indices, .indices = indices, .span = item.span};
}

Datum index(Call& call) {
  const Datum& key = call.datum("key");
  std::vector<Subscript> items;
  for (const Datum& item : key.is(Datum::Kind::List) ? key.items : std::vector{key}) {
    items.push_back(to_subscript(call.builder(), item));
  }
  // One of several results: they need not agree in shape or dtype, so they are not stacked.
  const Datum& x = call.datum("x");
  if (x.is(Datum::Kind::List) && items.size() == 1 && items[0].kind == Kind::Position) {
    const std::int64_t position = call.builder().fix(*items[0].start);
    const std::int64_t count = std::ssize(x.items);
    if (position < -count || position >= count) {
      throw Error("index ", position, " is out of range for a list of ", count)
          .as_misfit()
          .at(items[0].span);
    }
    const Datum& item = x.items[position < 0 ? position + count : position];
    const bool is_empty_list = item.is(Datum::Kind::List) && item.items.empty();
    if (stated_dtype(is_empty_list ? x : item)) return item;
  }
  return subscript(call.tensor("x"), std::move(items));
}

Datum lower_slice(Call& call) {
  const Value x = call.tensor("input_");
  Builder& builder = call.builder();
  Window window{call.dims("begin"), Ints(x.rank(), 1), call.dims("size")};
  if (std::ssize(window.start) != x.rank() || std::ssize(window.size) != x.rank()) {
    throw Error("'begin' and 'size' of slice need one entry for each axis of ", x.shape(),
                ", but are ", window.start, " and ", window.size);
  }
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    const Dim start = window.start[axis];
    Dim& size = window.size[axis];
    const bool starts_inside =
        builder.require(start >= 0) && builder.require(start <= x.size(axis));
    if (builder.late_sizes() == LateSizes::Unknown) {
      size = or_rest(size, x.size(axis) - start);
    } else if (starts_inside && !builder.expect(!equals(size, -1))) {
      size = x.size(axis) - start;
    }
    if (!starts_inside || !builder.require(size >= 0) ||
        !builder.require(size <= x.size(axis) - start)) {
      throw Error("cannot take ", size, " elements from position ", start, " along axis ", axis,
                  " of ", x.shape(), ", of size ", x.size(axis));
    }
  }
  return slice(x, window);
}

Datum strided_slice(Call& call) {
  const Dims begin = call.dims("begin");
  const Dims end = call.dims("end");
  const Ints strides = call.has("strides") ? call.integers("strides") : Ints(begin.size(), 1);
  if (end.size() != begin.size() || strides.size() != begin.size()) {
    throw Error("'begin', 'end' and 'strides' of strided_slice must be equally long, but are ",
                begin, ", ", end, " and ", strides);
  }
  std::vector<Subscript> items;
  for (std::size_t i = 0; i < begin.size(); ++i) {
    const auto masked = [&](std::string_view mask) {
      return i < 63 && (call.integer(mask) >> i & 1) != 0;
    };
    Subscript item{.start = begin[i], .stop = end[i], .step = strides[i]};
    if (masked("ellipsis_mask")) {
      item.kind = Kind::Ellipsis;
    } else if (masked("new_axis_mask")) {
      item.kind = Kind::NewAxis;
    } else if (masked("shrink_axis_mask")) {
      item.kind = Kind::Position;
    } else {
      if (masked("begin_mask")) item.start.reset();
      if (masked("end_mask")) item.stop.reset();
    }
    items.push_back(item);
  }
  return subscript(call.tensor("input_"), std::move(items));
}

std::int64_t batch_axes(Call& call, std::int64_t most) {
  const std::int64_t given = call.integer("batch_dims");
  const std::int64_t count = given < 0 ? given + call.tensor("indices").rank() : given;
  if (count < 0 || count > most) {
    throw call.error("batch_dims", "is ", given, ", which does not suit params ",
                     call.tensor("params").shape(), " and indices ",
                     call.tensor("indices").shape());
  }
  return count;
}

Datum lower_gather(Call& call) {
  const Value table = call.tensor_with_axis("params");
  const Value indices = call.tensor("indices");
  const std::int64_t last = call.has("axis") ? call.axis(table.rank()) : table.rank() - 1;
  const std::int64_t batch = batch_axes(call, std::min(last, indices.rank()));
  return gather(table, indices, call.has("axis") ? last : batch, batch);
}

Datum gather_nd(Call& call) {
  const Value table = call.tensor("params");
  const Value indices = call.tensor_with_axis("indices");
  const std::int64_t batch = batch_axes(call, std::min(table.rank(), indices.rank() - 1));
  const std::int64_t depth = call.builder().fix(indices.size(-1));
  if (depth > table.rank() - batch) {
    throw call.error("indices", "has points of ", depth, " coordinates, too many for ",
                     table.shape());
  }
  Dims points = indices.shape();
  points.pop_back();
  if (depth == 0) {
    return gather(expand_dims(table, batch), zeros(call.builder(), {DType::Int32, points}), batch,
                  batch);
  }
  std::vector<Value> coordinates;
  for (std::int64_t i = 0; i < depth; ++i) {
    coordinates.push_back(reshape(slice_axis(indices, indices.rank() - 1, i, 1), points));
  }
  return gather_axes(table, coordinates, batch, batch);
}

}  // namespace

void add_indexing_ops(Registry& ops) {
  const Param indices = tensor("indices", dtypes::integers).apart();
  const auto mask = [](std::string_view name) { return integer(name).otherwise(0); };
  ops.add({.name = "index",
           .doc = "x[key], as in NumPy: integers, slices, None, ... and integer tensors.",
           .params = {tensor("x"), {"key", Param::Kind::Index}},
           .lower = index},
          {"index([[1, 2], [3, 4]], [1, -1])", "4"});
  ops.add(
      {.name = "slice",
       .doc =
           "A block of size[i] elements from begin[i] on each axis. A size of -1 goes to the end.",
       .params = {tensor("input_"), integers("begin"), integers("size")},
       .lower = lower_slice},
      {"slice([10, 20, 30, 40], [1], [2])", "[20, 30]"});
  ops.add({.name = "strided_slice",
           .doc = "Takes begin[i]:end[i]:strides[i] on each axis. Bit i of each mask changes item "
                  "i: begin_mask and end_mask leave out that bound, and the other masks make the "
                  "item an ellipsis, a new axis or a single position.",
           .params = {tensor("input_"), integers("begin"), integers("end"),
                      integers("strides").or_none(), mask("begin_mask"), mask("end_mask"),
                      mask("ellipsis_mask"), mask("new_axis_mask"), mask("shrink_axis_mask")},
           .lower = strided_slice},
          {"strided_slice([10, 20, 30, 40], [0], [4], [2])", "[10, 30]"});
  ops.add({.name = "gather",
           .doc = "Picks the positions `indices` along an axis. The first batch_dims axes are "
                  "batch axes that params and indices share, and the default axis is the one after "
                  "them. A negative index is out of range.",
           .params = {tensor("params"), indices, integer("axis").or_none(),
                      integer("batch_dims").otherwise(0)},
           .lower = lower_gather},
          {"gather([10, 20, 30], [2, 0, 2])", "[30, 10, 30]"});
  ops.add(
      {.name = "gather_nd",
       .doc =
           "Picks the elements or slices whose coordinates lie along the last axis of `indices`.",
       .params = {tensor("params"), indices, integer("batch_dims").otherwise(0)},
       .lower = gather_nd},
      {"gather_nd([[1, 2], [3, 4]], [[0, 1], [1, 0]])", "[2, 3]"});
}

}  // namespace tsrun

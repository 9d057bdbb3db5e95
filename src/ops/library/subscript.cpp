#include "ops/library/subscript.h"

#include "core/error.h"
#include "ir/size_arithmetic.h"

namespace tsrun {
namespace {

using Kind = Subscript::Kind;

bool takes_an_axis(const Subscript& item) {
  return item.kind != Kind::NewAxis && item.kind != Kind::Ellipsis;
}

/// Spells out the ellipsis, or the axes left over at the end, as whole ranges.
void cover_all_axes(std::vector<Subscript>& items, const Dims& shape) {
  const std::int64_t spare = std::ssize(shape) - std::ranges::count_if(items, takes_an_axis);
  if (spare < 0) {
    throw Error("too many indices: ", std::ssize(shape) - spare, " for a tensor of shape ", shape);
  }
  if (std::ranges::count(items, Kind::Ellipsis, &Subscript::kind) > 1) {
    throw Error("an index can hold only one ...");
  }
  auto at = std::ranges::find(items, Kind::Ellipsis, &Subscript::kind);
  if (at != items.end()) at = items.erase(at);
  items.insert(at, spare, Subscript{});
}

/// A negative position counts from the end.
Dim from_the_front(Dim position, Dim size) { return position + size * indicator(position < 0); }

void select_position(Builder& builder, const Subscript& item, const Dims& shape, std::size_t axis,
                     Window& window) {
  const Dim size = shape[axis];
  if (!builder.require(*item.start >= -size) || !builder.require(*item.start < size)) {
    throw Error("index ", *item.start, " is out of range for axis ", axis, " of ", shape,
                ", of size ", size)
        .as_misfit()
        .at(item.span);
  }
  window.start[axis] = from_the_front(*item.start, size);
  window.size[axis] = 1;
}

void select_range(const Subscript& item, Dim size, std::size_t axis, Window& window) {
  if (item.step == 0) throw Error("the step of a slice must not be 0").at(item.span);
  // No longer step could be taken, and it would overflow a stride.
  const std::int64_t longest = size.is_fixed() ? size.fixed() + 1 : INT32_MAX;
  const std::int64_t step = std::clamp(item.step, -longest, longest);
  const Dim lowest = step > 0 ? 0 : -1;
  const Dim highest = lowest + size;
  const auto clamped = [&](std::optional<Dim> given, Dim otherwise) {
    return given ? clamp(from_the_front(*given, size), lowest, highest) : otherwise;
  };
  const Dim start = clamped(item.start, step > 0 ? lowest : highest);
  const Dim stop = clamped(item.stop, step > 0 ? highest : lowest);
  window.start[axis] = start;
  window.step[axis] = step;
  window.size[axis] = divide_up(max(step > 0 ? stop - start : start - stop, 0), std::abs(step));
}

/// Counts negative indices from the end. One that is out of range stays, to be reported as written.
Value from_the_front(Value indices, Dim size) {
  if (is_unsigned_integer(indices.dtype())) return indices;
  indices = cast(indices, DType::Int64);
  const Value shifted = indices + size;
  const Value is_negative = indices < 0;
  return select(map(Scalar::And, {is_negative, shifted > -1}), shifted, indices);
}

/// Applies tensor indices. NumPy puts their axes in place if they stand together, and else first.
Value apply_indices(Value x, const Ints& axes, std::vector<Value> indices, bool together) {
  for (std::size_t i = 0; i < axes.size(); ++i)
    indices[i] = from_the_front(indices[i], x.size(axes[i]));
  if (together) return gather_axes(x, indices, axes[0]);
  Ints order = axes;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) order.push_back(axis);
  }
  return gather_axes(transpose(x, order), indices, 0);
}

/// Whether no range, new axis or ellipsis stands between the positions and tensor indices.
bool indices_stand_together(const std::vector<Subscript>& items) {
  const auto picks = [](const Subscript& s) {
    return s.kind == Kind::Position || s.kind == Kind::Indices;
  };
  const auto gap = std::find_if_not(std::ranges::find_if(items, picks), items.end(), picks);
  return std::none_of(gap, items.end(), picks);
}

}  // namespace

Value subscript(Value x, std::vector<Subscript> items) {
  const Dims shape = x.shape();
  const bool together = indices_stand_together(items);
  cover_all_axes(items, shape);

  Window window = Window::whole(shape);
  Dims result;
  Ints indexed_axes;
  std::vector<Value> indices;
  std::size_t axis = 0;
  for (const Subscript& item : items) {
    if (item.kind == Kind::Position) select_position(x.builder(), item, shape, axis, window);
    if (item.kind == Kind::Range) select_range(item, shape[axis], axis, window);
    if (item.kind == Kind::Indices) {
      indexed_axes.push_back(std::ssize(result));
      indices.push_back(item.indices);
    }
    if (item.kind != Kind::Position)
      result.push_back(item.kind == Kind::NewAxis ? 1 : window.size[axis]);
    if (takes_an_axis(item)) ++axis;
  }
  x = with_light_shape(reshape(slice(x, window), result));
  return indices.empty() ? x : apply_indices(x, indexed_axes, std::move(indices), together);
}

Value flat_positions(const std::vector<Value>& coordinates, const Dims& sizes) {
  if (coordinates.size() == 1) return coordinates[0];
  Value flat;
  for (std::size_t i = 0; i < coordinates.size(); ++i) {
    // Looking an index up in 0, 1, 2, ... checks it against its own axis.
    const Value checked = gather(iota(coordinates[i].builder(), sizes[i]), coordinates[i], 0);
    flat = i == 0 ? checked : flat * sizes[i] + checked;
  }
  return flat;
}

Value gather_axes(Value table, const std::vector<Value>& indices, std::int64_t axis,
                  std::int64_t batch_axes) {
  const Dims shape = table.shape();
  const std::int64_t end = axis + std::ssize(indices);
  const Dims indexed = part_of(shape, axis, end);
  const Dims merged = joined(joined(part_of(shape, 0, axis), {element_count(indexed)}),
                             part_of(shape, end, table.rank()));
  return gather(reshape(table, merged), flat_positions(indices, indexed), axis, batch_axes);
}

}  // namespace tsrun

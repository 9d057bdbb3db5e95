#include "schedule/space.h"

#include <algorithm>
#include <numeric>

namespace tsrun {
namespace {

Dim dot(const Dims& a, const Dims& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), Dim());
}

/// Coordinates whose row-major position in a box is `position`. Whether they lie in it is not
/// known.
Dims coordinates_of(Dim position, const Dims& box) {
  Dims point(box.size());
  for (std::size_t axis = box.size(); axis-- > 1;) {
    const auto [quotient, remainder] = long_division(position, box[axis]);
    const Dim borrowed = surely(remainder < 0) ? 1 : 0;
    point[axis] = remainder + borrowed * box[axis];
    position = quotient - borrowed;
  }
  if (!point.empty()) point[0] = position;
  return point;
}

/// The first and the last point matter only if there are any, so a lone symbol counts as at
/// least 1.
bool surely_with_points(const Dims& extents, Dim not_negative) {
  const auto suffices = [&](Dim extent) {
    return !extent.is_fixed() && surely(not_negative >= extent - 1);
  };
  return surely(not_negative >= 0) || std::ranges::any_of(extents, suffices);
}

/// Composes `outer` with `view`, if no step in the box carries from one axis of the view into the
/// next. Then each coordinate of the view is an affine function of the point, and so is the result.
std::optional<Layout> compose(const Dims& extents, const Layout& outer, const Space& view) {
  const Layout& inner = view.layouts[0];
  Dims lowest = coordinates_of(outer.offset, view.extents);
  Dims highest = lowest;
  Layout result{inner.offset + dot(lowest, inner.strides), Dims(extents.size())};
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] == 1) continue;
    const Dim sign = surely(outer.strides[axis] <= 0) ? -1 : 1;
    const Dims step = coordinates_of(sign * outer.strides[axis], view.extents);
    result.strides[axis] = sign * dot(step, inner.strides);
    for (std::size_t j = 0; j < step.size(); ++j) {
      if (!surely(step[j] >= 0)) return std::nullopt;
      (sign == -1 ? lowest : highest)[j] += sign * step[j] * (extents[axis] - 1);
    }
  }
  // The first coordinate is within its axis, since the position is within the view.
  const Dims all = joined(extents, view.extents);
  for (std::size_t j = 1; j < lowest.size(); ++j) {
    if (!surely_with_points(all, lowest[j]) ||
        !surely_with_points(all, view.extents[j] - 1 - highest[j]))
      return std::nullopt;
  }
  return result;
}

/// How many steps of `stride` reach the next axis of a view, if that divides `extent`.
std::optional<Dim> steps_to_carry(Dim extent, Dim stride, const Dims& view) {
  Dim boundary = 1;
  for (std::size_t axis = view.size(); axis-- > 1 && stride != 0;) {
    boundary *= view[axis];
    const auto [steps, rest] = long_division(boundary, stride);
    if (rest == 0 && steps != 1)
      return steps != extent && is_multiple(extent, steps) ? std::optional(steps) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

template <class Size>
void BasicSpace<Size>::split(std::size_t axis, Size inner) {
  extents.insert(extents.begin() + axis, extents[axis] / inner);
  extents[axis + 1] = inner;
  for (BasicLayout<Size>& layout : layouts)
    layout.strides.insert(layout.strides.begin() + axis, layout.strides[axis] * inner);
}

template <class Size>
void BasicSpace<Size>::simplify(bool keep_last) {
  std::vector<std::size_t> kept;
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    const bool is_fixed = keep_last && axis + 1 == extents.size();
    if (extents[axis] == 1 && !is_fixed) continue;
    const auto continues = [&](const BasicLayout<Size>& layout) {
      return layout.strides[kept.back()] == layout.strides[axis] * extents[axis];
    };
    if (!is_fixed && !kept.empty() && std::ranges::all_of(layouts, continues)) {
      extents[axis] *= extents[kept.back()];
      kept.pop_back();
    }
    kept.push_back(axis);
  }
  if (kept.size() < extents.size()) *this = with_axes(kept);
}

template <class Size>
BasicSpace<Size> BasicSpace<Size>::with_axes(const std::vector<std::size_t>& order) const {
  const Ints axes(order.begin(), order.end());
  BasicSpace result{permuted(extents, axes), {}};
  result.layouts.reserve(layouts.size());
  for (const BasicLayout<Size>& layout : layouts)
    result.layouts.push_back({layout.offset, permuted(layout.strides, axes)});
  return result;
}

template <class Size>
bool BasicSpace<Size>::is_row_major(const BasicLayout<Size>& layout) const {
  Size expected = 1;
  for (std::size_t axis = extents.size(); axis-- > 0; expected *= extents[axis]) {
    if (extents[axis] != 1 && layout.strides[axis] != expected) return false;
  }
  return layout.offset == 0;
}

template <class Size>
std::optional<std::size_t> BasicSpace<Size>::transposed_axis() const {
  for (const auto& [offset, strides] : layouts) {
    if (strides.empty() || strides.back() == 0 || strides.back() == 1 || strides.back() == -1)
      continue;
    const auto unit = std::ranges::find(strides, Size(1));
    if (unit != strides.end()) return unit - strides.begin();
  }
  return std::nullopt;
}

template struct BasicSpace<Dim>;
template struct BasicSpace<std::int64_t>;

std::optional<Layout> through_view(Space& space, std::size_t index, const Dims& shape,
                                   const Layout& view, std::size_t splittable) {
  if (space.extents == shape && space.is_row_major(space.layouts[index])) {
    Layout same = view;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      same.strides[axis] *= shape[axis] == 1 ? 0 : 1;
    return same;
  }
  Space simple{shape, {view}};
  simple.simplify();
  if (auto layout = compose(space.extents, space.layouts[index], simple)) return layout;
  // The outer half of a split axis keeps its number, so it is tried again.
  for (std::size_t axis = 0; axis < splittable;) {
    const Dim stride = space.layouts[index].strides[axis];
    if (const auto steps = steps_to_carry(space.extents[axis],
                                          surely(stride <= 0) ? -stride : stride, simple.extents)) {
      space.split(axis, *steps);
      ++splittable;
    } else {
      ++axis;
    }
  }
  return compose(space.extents, space.layouts[index], simple);
}

std::optional<Layout> view_layout(const Program& program, ValueId value) {
  const Instruction& view = program[value];
  if (view.inputs.size() != 1 || view.as<prim::Reshape>() != nullptr) return std::nullopt;
  return view.layout_in(program[view.inputs[0]].type.shape);
}

}  // namespace tsrun

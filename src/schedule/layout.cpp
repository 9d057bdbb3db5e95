#include "schedule/layout.h"

#include <cstdlib>
#include <numeric>

namespace tsrun {
namespace {

std::int64_t dot(const Ints& a, const Ints& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), std::int64_t{0});
}

/// Composes `outer` with `view`, if no step in the box carries from one axis of the view into the
/// next. Then each coordinate of the view is an affine function of the point, and so is the result.
std::optional<Layout> compose(const Shape& extents, const Layout& outer, const Space& view) {
  const Layout& inner = view.layouts[0];
  Ints lowest = unravel(outer.offset, view.extents);
  Ints highest = lowest;
  Layout result{inner.offset + dot(lowest, inner.strides), Ints(extents.size(), 0)};
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] == 1) continue;
    const std::int64_t sign = outer.strides[axis] < 0 ? -1 : 1;
    const Ints step = unravel(std::abs(outer.strides[axis]), view.extents);
    result.strides[axis] = sign * dot(step, inner.strides);
    for (std::size_t j = 0; j < step.size(); ++j) {
      (sign < 0 ? lowest : highest)[j] += sign * step[j] * (extents[axis] - 1);
      if (lowest[j] < 0 || highest[j] >= view.extents[j]) return std::nullopt;
    }
  }
  return result;
}

/// How many steps of `stride` reach the next axis of a view, if that divides `extent`. Else 0.
std::int64_t steps_to_carry(std::int64_t extent, std::int64_t stride, const Shape& view) {
  std::int64_t boundary = 1;
  for (auto size = view.rbegin(); size != view.rend() && boundary <= stride; ++size)
    boundary *= *size;
  if (stride == 0 || boundary % stride != 0) return 0;
  const std::int64_t steps = boundary / stride;
  return steps > 1 && steps < extent && extent % steps == 0 ? steps : 0;
}

}  // namespace

Layout Layout::of_window(const Window& window, const Shape& shape) {
  Layout layout = row_major(shape);
  layout.offset = dot(window.start, layout.strides);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) layout.strides[axis] *= window.step[axis];
  return layout;
}

std::optional<Layout> view_layout(const Program& program, ValueId value) {
  const Instruction& view = program[value];
  if (view.inputs.size() != 1) return std::nullopt;
  const Shape& from = program[view.inputs[0]].type.shape;
  if (const auto* slice = view.as<prim::Slice>()) return Layout::of_window(slice->window, from);
  if (const auto* transpose = view.as<prim::Transpose>()) {
    const Ints strides = row_major_strides(from);
    Layout layout;
    for (const std::int64_t axis : transpose->order) layout.strides.push_back(strides[axis]);
    return layout;
  }
  if (const auto* unfold = view.as<prim::Unfold>()) {
    const Ints strides = row_major_strides(from);
    Layout layout{0, {strides.front()}};
    for (const Ints& steps : {unfold->sliding.strides, unfold->sliding.dilations}) {
      for (std::size_t axis = 0; axis < steps.size(); ++axis)
        layout.strides.push_back(steps[axis] * strides[axis + 1]);
    }
    layout.strides.push_back(1);
    return layout;
  }
  if (view.as<prim::Broadcast>() != nullptr) {
    Layout layout = Layout::row_major(from);
    for (std::size_t axis = 0; axis < from.size(); ++axis) {
      if (from[axis] == 1) layout.strides[axis] = 0;
    }
    layout.strides.insert(layout.strides.begin(), view.type.shape.size() - from.size(), 0);
    return layout;
  }
  return std::nullopt;
}

void Space::split(std::size_t axis, std::int64_t inner) {
  extents.insert(extents.begin() + axis, extents[axis] / inner);
  extents[axis + 1] = inner;
  for (Layout& layout : layouts) {
    layout.strides.insert(layout.strides.begin() + axis, layout.strides[axis] * inner);
  }
}

void Space::simplify(bool keep_last) {
  std::vector<std::size_t> kept;
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    const bool is_fixed = keep_last && axis + 1 == extents.size();
    if (extents[axis] == 1 && !is_fixed) continue;
    const auto continues = [&](const Layout& layout) {
      return layout.strides[kept.back()] == layout.strides[axis] * extents[axis];
    };
    if (!is_fixed && !kept.empty() && std::ranges::all_of(layouts, continues)) {
      extents[axis] *= extents[kept.back()];
      kept.pop_back();
    }
    kept.push_back(axis);
  }
  *this = with_axes(kept);
}

Space Space::with_axes(const std::vector<std::size_t>& order) const {
  const auto pick = [&](const Ints& dims) {
    Ints picked;
    for (const std::size_t axis : order) picked.push_back(dims[axis]);
    return picked;
  };
  Space result{pick(extents), {}};
  for (const Layout& layout : layouts)
    result.layouts.push_back({layout.offset, pick(layout.strides)});
  return result;
}

bool Space::is_row_major(const Layout& layout) const {
  std::int64_t expected = 1;
  for (std::size_t axis = extents.size(); axis-- > 0; expected *= extents[axis]) {
    if (extents[axis] > 1 && layout.strides[axis] != expected) return false;
  }
  return layout.offset == 0;
}

std::optional<std::size_t> Space::transposed_axis() const {
  for (const Layout& layout : layouts) {
    if (layout.strides.empty() || std::abs(layout.strides.back()) <= 1) continue;
    const auto unit = std::ranges::find(layout.strides, 1);
    if (unit != layout.strides.end()) return unit - layout.strides.begin();
  }
  return std::nullopt;
}

std::optional<Layout> Space::through_view(std::size_t index, const Shape& shape, const Layout& view,
                                          std::size_t splittable) {
  Space simple{shape, {view}};
  simple.simplify();
  if (auto layout = compose(extents, layouts[index], simple)) return layout;
  // The outer half of a split axis keeps its number, so it is tried again.
  for (std::size_t axis = 0; axis < splittable;) {
    const std::int64_t stride = std::abs(layouts[index].strides[axis]);
    if (const std::int64_t steps = steps_to_carry(extents[axis], stride, simple.extents)) {
      split(axis, steps);
      ++splittable;
    } else {
      ++axis;
    }
  }
  return compose(extents, layouts[index], simple);
}

}  // namespace tsrun

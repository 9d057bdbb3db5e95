#pragma once

#include <optional>

#include "ir/program.h"

namespace tsrun {

/// Takes a point of a box to a position in a row-major tensor: offset + sum of point * strides.
struct Layout {
  std::int64_t offset = 0;
  Ints strides;

  static Layout row_major(const Shape& shape) { return {0, row_major_strides(shape)}; }
  /// Where the points of `window` lie in a tensor of `shape`.
  static Layout of_window(const Window& window, const Shape& shape);

  bool operator==(const Layout&) const = default;
};

/// For any view but a reshape: where each of its elements lies in its input.
std::optional<Layout> view_layout(const Program& program, ValueId value);

/// A box to loop over, and where its points lie in some tensors.
struct Space {
  Shape extents;
  std::vector<Layout> layouts;

  std::int64_t count() const { return element_count(extents); }

  /// Makes two axes of one; the second has extent `inner`, which must divide the old extent.
  void split(std::size_t axis, std::int64_t inner);

  /// Drops axes of extent 1, and joins neighbours that every layout walks as one.
  /// With `keep_last`, the last axis stays as it is.
  void simplify(bool keep_last = false);

  /// Axis i of the result is axis order[i] of this. Leaving an axis out fixes it at 0.
  Space with_axes(const std::vector<std::size_t>& order) const;

  /// Whether `layout` visits the positions 0, 1, 2, ... in order.
  bool is_row_major(const Layout& layout) const;
  /// An axis along which some layout is contiguous, although it jumps along the last axis.
  std::optional<std::size_t> transposed_axis() const;

  /// Given that layouts[index] leads to elements of a view of `shape`, the layout that leads to the
  /// same elements in the view's input. That may take splitting axes, which is allowed for the
  /// first `splittable` of them. Empty if no such layout exists.
  std::optional<Layout> through_view(std::size_t index, const Shape& shape, const Layout& view,
                                     std::size_t splittable);
};

}  // namespace tsrun

#pragma once

#include <optional>

#include "ir/program.h"

namespace tsrun {

/// A box to loop over, and where its points lie in some tensors.
template <class Size>
struct BasicSpace {
  SizeList<Size> extents;
  std::vector<BasicLayout<Size>> layouts;

  Size count() const { return element_count(extents); }

  /// Makes two axes of one; the second has extent `inner`, which must divide the old extent.
  void split(std::size_t axis, Size inner);
  /// Drops axes of extent 1, and joins neighbours that every layout walks as one.
  /// With `keep_last`, the last axis stays as it is.
  void simplify(bool keep_last = false);
  /// Axis i of the result is axis order[i] of this. Leaving an axis out fixes it at 0.
  BasicSpace with_axes(const std::vector<std::size_t>& order) const;

  /// Whether `layout` visits the positions 0, 1, 2, ... in order.
  bool is_row_major(const BasicLayout<Size>& layout) const;
  /// An axis along which some layout is contiguous, although it jumps along the last axis.
  std::optional<std::size_t> transposed_axis() const;
};

using Space = BasicSpace<Dim>;

/// Given that space.layouts[index] leads to elements of a view of `shape`, the layout that leads to
/// the same elements in the view's input. That may take splitting axes, which is allowed for the
/// first `splittable` of them. Empty if no layout does so at all sizes.
std::optional<Layout> through_view(Space& space, std::size_t index, const Dims& shape,
                                   const Layout& view, std::size_t splittable);

/// For any view but a reshape: where each of its elements lies in its input.
std::optional<Layout> view_layout(const Program& program, ValueId value);

}  // namespace tsrun

#pragma once

#include <cstdint>

namespace tsrun {

/// Windows that slide over images [batch, height, width, channels], and may hang over their edges.
/// A Size is a number, or an expression for one.
template <class Size>
struct BasicWindowGeometry {
  struct Axis {
    Size size = 1;
    std::int64_t window = 1;
    std::int64_t stride = 1;
    std::int64_t dilation = 1;
    Size before = 0;  ///< The padding in front.
    Size results = 1;
  };

  Size batch = 1;
  Axis rows;
  Axis columns;
  std::int64_t channels = 1;

  Size elements() const { return batch * rows.size * columns.size * channels; }
};

using WindowGeometry = BasicWindowGeometry<std::int64_t>;

/// The left operand of a product, as windows of images.
template <class Size>
struct BasicWindowMatrix {
  BasicWindowGeometry<Size> geometry;
  /// A window is a column and not a row, and the matrices of a batch take the windows in turn.
  bool is_transposed = false;
};

using WindowMatrix = BasicWindowMatrix<std::int64_t>;

}  // namespace tsrun

#pragma once

#include <cstdint>

namespace tsrun {

/// Windows that slide over images [batch, height, width, channels], and may hang over their edges.
struct WindowGeometry {
  struct Axis {
    std::int64_t size = 1;
    std::int64_t window = 1;
    std::int64_t stride = 1;
    std::int64_t dilation = 1;
    std::int64_t before = 0;  ///< The padding in front.
    std::int64_t results = 1;
  };

  std::int64_t batch = 1;
  Axis rows;
  Axis columns;
  std::int64_t channels = 1;

  std::int64_t elements() const { return batch * rows.size * columns.size * channels; }
};

/// The left operand of a product, as windows of images.
struct WindowMatrix {
  WindowGeometry geometry;
  /// A window is a column and not a row, and the matrices of a batch take the windows in turn.
  bool is_transposed = false;
};

}  // namespace tsrun

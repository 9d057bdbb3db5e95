#pragma once

#include "core/dim.h"

// Places within tensors.

namespace tsrun {

/// Evenly spaced positions along each axis of a tensor.
struct Window {
  Dims start;
  Ints step;
  Dims size;

  static Window whole(const Dims& shape) {
    return {Dims(shape.size()), Ints(shape.size(), 1), shape};
  }
  bool operator==(const Window&) const = default;
};

/// Windows that slide over the middle axes of a tensor [batch, spatial..., channels], unpadded.
struct Sliding {
  Shape size;
  Ints strides;
  Ints dilations;

  std::size_t rank() const { return size.size(); }
  /// How many positions a window spans along a spatial axis.
  std::int64_t reach(std::size_t axis) const { return (size[axis] - 1) * dilations[axis] + 1; }
  /// [batch, windows..., size..., channels], for an input of `shape`.
  Dims unfolded(const Dims& shape) const;
  /// Those of that shape that run within a window.
  Ints window_axes() const;
  bool operator==(const Sliding&) const = default;
};

/// Dims for Dim, and Ints for a number.
template <class Size>
using SizeList = std::conditional_t<std::is_same_v<Size, Dim>, Dims, Ints>;

/// Takes a point of a box to a position in a row-major tensor: offset + sum of point * strides.
template <class Size>
struct BasicLayout {
  Size offset = 0;
  SizeList<Size> strides;

  static BasicLayout row_major(const SizeList<Size>& shape) {
    return {0, row_major_strides(shape)};
  }
  bool operator==(const BasicLayout&) const = default;
};

using Layout = BasicLayout<Dim>;

/// Where the points of `window` lie in a tensor of `shape`.
Layout layout_of(const Window& window, const Dims& shape);

void append(std::string& out, const Window& window);  ///< [N, 2] from [0, 1] by [1, 3]
void append(std::string& out, const Sliding& sliding);

}  // namespace tsrun

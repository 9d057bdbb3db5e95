#include "ir/geometry.h"

#include <numeric>

#include "core/text.h"

namespace tsrun {

Ints Sliding::window_axes() const {
  Ints axes(rank());
  std::iota(axes.begin(), axes.end(), 1 + rank());
  return axes;
}

Dims Sliding::unfolded(const Dims& shape) const {
  Dims result = {shape.front()};
  for (std::size_t axis = 0; axis < rank(); ++axis)
    result.push_back(max((shape[axis + 1] - reach(axis)) / strides[axis] + 1, 0));
  result.insert(result.end(), size.begin(), size.end());
  result.push_back(shape.back());
  return result;
}

Layout layout_of(const Window& window, const Dims& shape) {
  Layout layout = Layout::row_major(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    layout.offset += window.start[axis] * layout.strides[axis];
    layout.strides[axis] *= window.step[axis];
  }
  return layout;
}

void append(std::string& out, const Window& window) {
  out += cat(window.size, " from ", window.start, " by ", window.step);
}

void append(std::string& out, const Sliding& sliding) {
  out += cat(sliding.size, " by ", sliding.strides, " dilated ", sliding.dilations);
}

}  // namespace tsrun

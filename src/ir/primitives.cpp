#include "ir/primitives.h"

#include <numeric>

#include "ir/scalar_info.h"

namespace tsrun {

Ints Sliding::window_axes() const {
  Ints axes(rank());
  std::iota(axes.begin(), axes.end(), 1 + rank());
  return axes;
}

Shape Sliding::unfolded(const Shape& shape) const {
  Shape result = {shape.front()};
  for (std::size_t axis = 0; axis < rank(); ++axis) {
    const std::int64_t room = shape[axis + 1] - reach(axis);
    result.push_back(room < 0 ? 0 : room / strides[axis] + 1);
  }
  result.insert(result.end(), size.begin(), size.end());
  result.push_back(shape.back());
  return result;
}

namespace prim {

TensorType Transpose::infer(InputTypes in) const {
  TensorType type{in[0]->dtype, {}};
  for (const std::int64_t axis : order) type.shape.push_back(in[0]->shape[axis]);
  return type;
}

TensorType Gather::infer(InputTypes in) const {
  TensorType type = *in[0];
  type.shape[2] = in[1]->shape[1];
  return type;
}

TensorType Reduce::infer(InputTypes in) const {
  TensorType type{gives_position(reduction) ? DType::Int64 : in[0]->dtype, {}};
  for (std::int64_t axis = 0; axis < in[0]->rank(); ++axis) {
    if (!std::ranges::binary_search(axes, axis)) type.shape.push_back(in[0]->shape[axis]);
  }
  return type;
}

TensorType MatMul::infer(InputTypes in) const {
  TensorType type = *in[0];
  type.shape.back() = in[1]->shape.back();
  return type;
}

}  // namespace prim
}  // namespace tsrun

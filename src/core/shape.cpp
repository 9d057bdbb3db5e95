#include "core/shape.h"

#include "core/error.h"

namespace tsrun {

std::int64_t element_count(const Shape& shape) {
  std::int64_t count = 1;
  bool empty = false;
  for (const std::int64_t size : shape) {
    if (size < 0) throw Error("shape ", shape, " has the negative size ", size);
    if (size == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(count, size, &count) || count > most_elements) {
      throw Error("shape ", shape, " has too many elements (the limit is 2^56)");
    }
  }
  return empty ? 0 : count;
}

Ints row_major_strides(const Shape& shape) {
  Ints strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Ints inverse_of(const Ints& order) {
  Ints inverse(order.size());
  for (std::int64_t axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

Ints unravel(std::int64_t index, const Shape& shape) {
  Ints position(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    position[axis] = index % shape[axis];
    index /= shape[axis];
  }
  return position;
}

}  // namespace tsrun

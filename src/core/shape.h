#pragma once

#include <cstdint>
#include <vector>

#include "core/dtype.h"

namespace tsrun {

/// One integer per axis: sizes, strides, positions or axis numbers.
using Ints = std::vector<std::int64_t>;
using Shape = Ints;

/// As many as NumPy allows.
inline constexpr std::int64_t most_tensor_axes = 64;

/// Leaves room to multiply by an element size, or to add two counts, without overflow.
inline constexpr std::int64_t most_elements = std::int64_t{1} << 56;

/// The product of the sizes. Throws if a size is negative or no memory could hold that many.
std::int64_t element_count(const Shape& shape);

/// The distance in elements between neighbours along each axis of a row-major array.
Ints row_major_strides(const Shape& shape);

/// The position along each axis of the element at `index` in row-major order.
Ints unravel(std::int64_t index, const Shape& shape);

/// The order of axes that undoes a transpose by `order`.
Ints inverse_of(const Ints& order);

constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

struct TensorType {
  DType dtype = DType::Float32;
  Shape shape;

  std::int64_t rank() const { return static_cast<std::int64_t>(shape.size()); }
  std::int64_t count() const { return element_count(shape); }
  std::size_t bytes() const { return static_cast<std::size_t>(count()) * size_of(dtype); }
  bool operator==(const TensorType&) const = default;
};

}  // namespace tsrun

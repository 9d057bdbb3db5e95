#pragma once

#include <cstddef>

#include "core/shape.h"

namespace tsrun::cpu {

/// One matrix in memory. Positions count elements, which may be half bytes.
struct MatrixView {
  const std::byte* data = nullptr;  ///< Null for an operand that is absent.
  DType dtype = DType::Float32;
  std::int64_t offset = 0;
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 0;

  [[gnu::always_inline]] std::int64_t position(std::int64_t row, std::int64_t column) const {
    return offset + row * row_stride + column * column_stride;
  }
};

/// Where the elements of an operand [batch..., rows, columns] lie.
struct Strided {
  DType dtype = DType::Float32;
  std::int64_t offset = 0;
  Ints strides;

  /// The matrix that has number `index` in a batch of that shape.
  MatrixView matrix(const std::byte* data, const Ints& batch, std::int64_t index) const {
    MatrixView view = {data, dtype, offset, strides[batch.size()], strides[batch.size() + 1]};
    for (std::size_t axis = batch.size(); axis-- > 0; index /= batch[axis])
      view.offset += index % batch[axis] * strides[axis];
    return view;
  }
};

}  // namespace tsrun::cpu

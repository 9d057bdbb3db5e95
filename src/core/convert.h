#pragma once

#include "core/tensor.h"

namespace tsrun {

/// A tensor as the user wrote it. If it states no dtype, it takes one from where it is used, and
/// until then holds its elements at full width: bool, int64, uint64, float64 or string.
struct Literal {
  Tensor tensor;
  bool has_dtype = true;
  /// For the pixels of an image file: its bytes as one string, which is what a string input takes.
  std::shared_ptr<const Tensor> encoded;
  /// For the numbers of a table: where no use gives them a dtype, they keep their 64 bits.
  bool is_wide = false;
};

/// `tensor` as `dtype`, provided that no value changes or that both are float types. Otherwise
/// throws an Error that names the first element that would change.
Tensor convert(const Tensor& tensor, DType dtype);

/// The same for a literal. Without a dtype of its own, an integer may also round to a float type,
/// and the strings "nan", "inf" and "-inf" are floats.
Tensor convert(const Literal& literal, DType dtype);

/// Whether it has that dtype, or has none of its own and can be converted.
bool takes_dtype(const Literal& literal, DType dtype);

/// The dtype of a literal that stands alone: float32, int32 (wider if it must be), bool or string.
/// A wide one keeps the dtype that it is held in.
DType default_dtype(const Literal& literal);

/// The literal in its default dtype.
inline Tensor settle(const Literal& literal) { return convert(literal, default_dtype(literal)); }

}  // namespace tsrun

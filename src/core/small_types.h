#pragma once

#include "core/tensor.h"

// Integers of 2 and 4 bits, and floats of 4 and 8. They are stored, moved and cast, but no op
// computes with them.

namespace tsrun {

/// What holds every value of a small dtype: float32, int8 or uint8. Any other dtype stays.
constexpr DType widened(DType dtype) {
  return is_small_float(dtype) ? DType::Float32 : held_as(dtype);
}
Tensor widened(const Tensor& tensor);

/// The same bytes under another dtype of that size.
Tensor with_dtype(const Tensor& tensor, DType dtype);

struct CodeRange {
  int lowest;
  int highest;
};
constexpr CodeRange range_of_small(DType dtype) {
  const int count = 1 << bit_width_of(dtype);
  return held_as(dtype) == DType::Int8 ? CodeRange{-count / 2, count / 2 - 1}
                                       : CodeRange{0, count - 1};
}

/// The codes of a small float count its magnitudes upwards. The one after `largest` is infinity or
/// NaN.
struct SmallFloat {
  int mantissa_bits;
  int bias;
  int largest;
  int sign_bit;  ///< 0 for the type that is a bare exponent. That has no zero, and rounds up.
  int nan;       ///< If it is the sign bit, there is no -0.
  bool has_infinity;

  bool has_nan() const { return nan > largest; }
  double magnitude(int code) const;
  float value(int code) const;
  /// What a magnitude must exceed to round to at least that code, or if it `takes_tie`, reach.
  double threshold(int code) const;
  bool takes_tie(int code) const { return sign_bit != 0 && code % 2 == 0; }
};

const SmallFloat& small_float(DType dtype);

/// The byte for a number: exact for an integer dtype, and rounded for a float. Empty if it does not
/// fit.
std::optional<std::byte> small_element(double number, DType dtype);

/// Along the last axis, several to a byte and the first in its lowest bits. Each row is padded with
/// zeros.
Tensor pack_bits(const Tensor& tensor);

}  // namespace tsrun

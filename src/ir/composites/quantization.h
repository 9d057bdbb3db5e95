#pragma once

#include "ir/composites/inputs.h"

namespace tsrun::composite {

/// Which elements share a scale and a zero point. With a `size`, those have the tensor's shape, but
/// for one element in place of each block along `axis`; the last block may be shorter. Without,
/// they broadcast against the tensor.
struct Blocks {
  std::int64_t axis = 0;
  std::int64_t size = 0;

  /// A scale or a zero point for each element of a tensor of that shape, ready to broadcast.
  Value spread(Value parameter, const Dims& shape) const;
};

/// (codes - zero) * scale, in float32 unless the scale is float64.
struct Dequantize {
  enum Input : std::uint8_t { Codes, Scale, Zero };  ///< The last is optional.

  Blocks blocks;

  std::vector<Value> decompose(const Inputs& inputs) const;
};

/// round(x / scale) + zero, which saturates. Halves go to even.
struct Quantize {
  enum Input : std::uint8_t { Numbers, Scale, Zero };  ///< The last is optional.

  Blocks blocks;
  DType dtype;
  bool saturates = true;  ///< If not, a small float becomes infinity or NaN.

  std::vector<Value> decompose(const Inputs& inputs) const;
};

/// The elements of 2 or 4 bits in uint8 [..., n], the lowest first, as [..., n * 8 / bits].
struct Unpack {
  DType dtype;

  std::vector<Value> decompose(const Inputs& inputs) const;
};

}  // namespace tsrun::composite

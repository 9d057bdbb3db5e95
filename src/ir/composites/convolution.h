#pragma once

#include "ir/composites/inputs.h"
#include "ir/windows.h"

namespace tsrun {
namespace composite {

/// The inputs are images [batch, spatial..., channels] and a filter [size..., channels / groups,
/// filters] of a fixed shape. The padding is zeros.
struct Convolution {
  PaddedSliding geometry;
  std::int64_t groups = 1;

  std::vector<Value> decompose(const Inputs& inputs) const;
};

/// The transpose of the convolution that takes images of `shape` to its first input. The second is
/// that convolution's filter.
struct TransposedConvolution {
  PaddedSliding geometry;
  Dims shape;

  /// It is a gradient, and so is defined with that transform.
  std::vector<Value> decompose(const Inputs& inputs) const;
};

}  // namespace composite

/// The number of groups follows from the filter.
Value convolve(Value x, Value filter, const PaddedSliding& geometry);

}  // namespace tsrun

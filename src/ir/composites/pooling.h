#pragma once

#include "ir/composites/inputs.h"
#include "ir/windows.h"

namespace tsrun {
namespace composite {

/// One number for each window and channel of its input [batch, spatial..., channels], which is no
/// 16-bit float. Padding takes no part.
struct Pooling {
  enum class Kind : std::uint8_t { Max, Sum, Average };

  Kind kind;
  PaddedSliding geometry;

  std::vector<Value> decompose(const Inputs& inputs) const;
};

}  // namespace composite

/// Padding never wins, and of equal maxima the first takes the gradient.
Value max_pool(Value x, const PaddedSliding& geometry);
/// Padding is not counted.
Value average_pool(Value x, const PaddedSliding& geometry);

}  // namespace tsrun

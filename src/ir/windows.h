#pragma once

#include "ir/algebra.h"

// Sliding windows over tensors [batch, spatial..., channels]: convolution and pooling.

namespace tsrun {

/// Sliding windows, and how far they hang over each end of each spatial axis.
struct PaddedSliding {
  Sliding sliding;
  Dims before;
  Dims after;
};

/// See prim::Unfold and prim::Fold.
Value unfold(Value x, const Sliding& sliding);
Value fold(Value windows, const Sliding& sliding, const Dims& shape);

/// unfold(), with the scalar `background` beyond the edges.
Value unfold(Value x, const PaddedSliding& geometry, Value background);

}  // namespace tsrun

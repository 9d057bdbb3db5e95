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

/// `filter` is [size..., channels / groups, filters]; the number of groups follows from it.
Value convolve(Value x, Value filter, const PaddedSliding& geometry);

/// Padding never wins, and of equal maxima the first takes the gradient.
Value max_pool(Value x, const PaddedSliding& geometry);
/// Padding is not counted.
Value average_pool(Value x, const PaddedSliding& geometry);

}  // namespace tsrun

#pragma once

#include "ir/builder.h"

// Primitives on short lists of sizes, worked out while lowering.

namespace tsrun {

/// The elements of the result, given those of the inputs, with a bool as 0 or 1. Nothing wraps
/// around. Empty if Dims cannot express it.
std::optional<Dims> fold_sizes(Builder& builder, const Instruction& instruction,
                               const std::vector<Dims>& inputs);

/// `given`, or `rest` where that is -1. Only for a lowering that has no run to tell which it is.
inline Dim or_rest(Dim given, Dim rest) {
  return given + indicator(equals(given, -1)) * (rest + 1);
}

/// `x` with a new symbol for each size that has grown intricate, where no guard keeps sizes simple.
/// A chain of slices or windows would multiply the length of their expressions at each step.
Value with_light_shape(Value x);

/// Whether a size can be taken to be within the range of an integer dtype.
bool require_to_fit(Builder& builder, Dim size, DType dtype);

}  // namespace tsrun

#pragma once

#include "ir/builder.h"

// Primitives on short lists of sizes, worked out while lowering.

namespace tsrun {

/// The elements of the result, given those of the inputs, with a bool as 0 or 1. Nothing wraps
/// around. Empty if Dims cannot express it.
std::optional<Dims> fold_sizes(Builder& builder, const Instruction& instruction,
                               const std::vector<Dims>& inputs);

/// Whether a size can be taken to be within the range of an integer dtype.
bool require_to_fit(Builder& builder, Dim size, DType dtype);

}  // namespace tsrun

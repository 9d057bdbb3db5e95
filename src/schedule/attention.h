#pragma once

#include "schedule/region_builder.h"

namespace tsrun {

/// For each value that a kernel for attention can write, the value that is the composite's result.
/// The former may be a rounding or a transpose of the latter.
std::map<ValueId, ValueId> find_attention(const FusionState& state);

Kernel attention_kernel(FusionState& state, ValueId output, ValueId result);

}  // namespace tsrun

#pragma once

#include "ops/call.h"
#include "transforms/gradient.h"

namespace tsrun {

/// The gradient for each source, a value or a variable. Empty where the seeds do not depend on it.
std::vector<std::optional<Value>> gradients_for(OpContext& context, const std::vector<Seed>& seeds,
                                                std::span<const Datum> sources);

/// Seeds `y` with ones. Throws unless it is a float.
Seed seed_of(Value y, const Span& span);

}  // namespace tsrun

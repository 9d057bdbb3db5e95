#pragma once

#include "ir/builder.h"

namespace tsrun {

/// A result, and the gradient that arrives at it.
struct Seed {
  Value value;
  Value gradient;
};

/// Reverse-mode differentiation: for each source, the gradient of the sum of each seed's value
/// times its gradient. Empty for a source that none of them depends on. The results are made of
/// primitives, so they fuse, and can be differentiated again.
///
/// Equal values are merged into one, so a source should come from watch() or be an input.
std::vector<std::optional<Value>> differentiate(const std::vector<Seed>& seeds,
                                                const std::vector<Value>& sources);

/// The transpose of a linear function, applied to `gradient`. The function itself never runs.
Value apply_transpose(const std::function<Value(Value)>& linear, const ValueType& input,
                      Value gradient);

}  // namespace tsrun

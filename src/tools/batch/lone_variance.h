#pragma once

#include "ir/program.h"

namespace tsrun::batch {

/// The instructions that square the distance of a value from the mean of just itself. However a
/// model spells it, that is a variance which is always 0.
std::vector<ValueId> find_lone_variances(const Program& program);

}  // namespace tsrun::batch

#pragma once

#include "tools/diff/side.h"

namespace tsrun {

/// The values that a run computes, each after those that it needs: nodes by their names, and the
/// results that it uses of a node with several as NAME:N. With `Eager`, only those that it computes
/// whichever branches it takes.
std::vector<std::string> values_in_order(const Side& side, Operands which);

}  // namespace tsrun

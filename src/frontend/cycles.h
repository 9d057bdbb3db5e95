#pragma once

#include "frontend/graph.h"

namespace tsrun {

/// Reports each cycle with its path, and makes one of its nodes invalid so that none is left.
/// A function that calls itself is a cycle too.
void break_cycles(Graph& graph, std::vector<Error>& problems);

}  // namespace tsrun

#pragma once

#include "frontend/graph.h"

namespace tsrun {

/// A node in terms of inputs, constants and variables, in the notation of tsrun's models. What is
/// long or used twice gets a line of its own, under "where". Nodes more than `depth` steps away
/// stay names.
std::string formula_of(Graph graph, NodeId node, std::optional<int> depth);

}  // namespace tsrun

#pragma once

#include "frontend/graph.h"

// Finding what a model trains.

namespace tsrun {

/// The one node that takes a training step. Throws if there is none, or several.
std::string find_step(const Graph& graph, const std::vector<std::string>& initialisers);

/// The name of the loss that `step` minimizes, if it uses minimize(). A loss that is only part of
/// an expression is given one.
std::optional<std::string> name_loss(Graph& graph, NodeId step);

}  // namespace tsrun

#pragma once

#include "graph/graph.h"

namespace tsrun {

/// Something that is wrong at a node.
struct NodeError {
  NodeId node;
  Error error;
};

/// The errors for the user. In another program's model, all ops that tsrun lacks make one.
std::vector<Error> errors_for(const Graph& graph, const std::vector<NodeError>& found);

}  // namespace tsrun

#pragma once

#include "frontend/graph.h"
#include "io/document/document.h"

namespace tsrun {

/// Reads the model that an entry of `imports` names, and adds it to `graph` as a function. Its
/// nodes that depend on no input, such as weights, join the graph as NAME/NODE.
void add_import(Graph& graph, const Doc::Entry& entry);

}  // namespace tsrun

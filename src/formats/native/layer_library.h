#pragma once

#include "frontend/graph.h"

// The functions of layers.yaml, which every model may call.

namespace tsrun {

const std::vector<std::string>& library_layer_names();

/// Appends all of them to the graph's functions.
void add_layer_library(Graph& graph);

}  // namespace tsrun

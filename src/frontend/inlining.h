#pragma once

#include "frontend/graph.h"

namespace tsrun {

/// The graph with the nodes of its functions and imports in place of their calls, so that they can
/// be fetched and fed. Each is named CALLER/NAME, and a second of that name CALLER/NAME#2. A call
/// stays if its function has variables or functions of its own.
Graph with_calls_inlined(Graph graph);

}  // namespace tsrun

#pragma once

#include "frontend/graph.h"

namespace tsrun {

/// A column takes the dtype of what it meets, so a float16 model would round the right answers and
/// a uint8 one wrap them. This makes each op that depends on the `columns` compute in at least
/// float32 or int64.
void widen_what_meets(Graph& graph, const std::vector<NodeId>& columns);

}  // namespace tsrun

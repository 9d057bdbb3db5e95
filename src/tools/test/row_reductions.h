#pragma once

#include "frontend/graph.h"
#include "tools/test/metrics.h"

namespace tsrun {

/// The reductions behind a metric that would give another result over all rows than over each, as
/// the mean in sqrt(mean(square(error))) would. Where one gets a single number from each row, its
/// author meant all rows.
std::vector<NodeId> find_row_reductions(const Graph& graph, NodeId metric, Metric::Kind kind);

/// For such a reduction that has only seen single numbers.
Error reduces_one_number(const Node& reduction, const Metric& metric);

}  // namespace tsrun

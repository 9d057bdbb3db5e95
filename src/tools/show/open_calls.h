#pragma once

#include "tools/show/node_facts.h"
#include "tools/show/overview.h"

namespace tsrun {

/// Adds entries for the parameters, the nodes and the result of each call of the functions that
/// match a pattern, and of the calls that lead to those. They are called CALLER/FUNCTION()/NAME,
/// and take over their share of the caller's inputs, ops and FLOPs. Throws if a pattern matches
/// nothing.
void open_calls(const Graph& graph, const NodeFacts& facts,
                const std::vector<std::string>& patterns, Overview& overview);

}  // namespace tsrun

#pragma once

#include "frontend/check.h"

// The variables of functions. Each call of such a function has a label. The labels of all the calls
// that lead to a Node::Own, and its own name, are the name of a node outside any function. That is
// an ordinary variable to checkpoints, gradients and fetches. Only its first value is special: it
// is found by lowering the call, since it may depend on the shapes of the arguments.

namespace tsrun {

/// For each function: whether a call of it has variables, among the nodes that are `kept`.
std::vector<bool> find_owning_functions(const Graph& graph, const std::vector<bool>& kept);

/// Gives each labelled call outside any function the nodes that it owns, and adds those that the
/// model does not declare. The graph must have no cycle.
void declare_owned_variables(Graph& graph, const HostEvaluator& evaluate,
                             std::vector<Error>& problems);

/// The call that gives an implied variable its first value. Otherwise -1.
NodeId owner_of(const Graph& graph, NodeId id);

/// The named node that a part outside any function belongs to; of `a, b`, the first.
NodeId entry_of(const Graph& graph, NodeId part);

/// What the names of a call's variables begin with, if those of its caller begin with `outer`.
std::string scope_of(const std::string& outer, const std::string& label,
                     std::optional<std::int64_t> trip = {});

}  // namespace tsrun

#pragma once

#include "frontend/graph.h"

// Facts about a whole graph, which a reader works out once all its nodes are there.

namespace tsrun {

/// The named nodes that nothing uses and that change no variable, apart from inputs, constants and
/// variables.
std::vector<std::string> default_outputs(const Graph& graph);

std::vector<bool> find_unused_nodes(const Graph& graph);

/// For each node, whether it is one of `sources` or depends on one.
std::vector<bool> find_dependents(const Graph& graph, const std::vector<NodeId>& sources);

/// For each node, whether `outputs` need it. A function that is needed keeps all its parameters.
std::vector<bool> find_needed_nodes(const Graph& graph, const std::vector<Port>& outputs,
                                    Operands which = Operands::All);

/// Whether it has trainable variables, and no checkpoint of its own for them.
bool needs_training(const Graph& graph);

/// For each node, whether running it may assign to a variable.
std::vector<bool> find_assigning_nodes(const Graph& graph);

/// For each node, whether everything that uses it does so only in a branch or a loop.
std::vector<bool> find_conditional_nodes(const Graph& graph);

/// Sets Node::is_watched.
void watch_gradient_sources(Graph& graph);

}  // namespace tsrun

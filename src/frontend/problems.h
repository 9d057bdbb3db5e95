#pragma once

#include "frontend/graph.h"

namespace tsrun {

/// Something that is wrong at a node.
struct NodeError {
  NodeId node;
  Error error;
};

/// Lowering does not enter a loop or a branch behind an op that tsrun lacks. If `found` has such an
/// op, this adds all others between the `fetched` nodes and the `fed` ones.
void add_hidden_ops(const Graph& graph, std::vector<NodeId> fetched, const std::vector<NodeId>& fed,
                    std::vector<NodeError>& found);

/// If a run fails on sizes or on an index, and a text of any length is tokenized: says what to do.
void hint_at_long_text(const Graph& graph, Error& error);

/// The errors for the user. In another program's model, all ops that tsrun lacks make one.
std::vector<Error> errors_for(const Graph& graph, const std::vector<NodeError>& found);

}  // namespace tsrun

#pragma once

#include <set>

#include "frontend/graph.h"
#include "io/checkpoints/checkpoint.h"

// How a checkpoint fits a model.

namespace tsrun {

/// Whether the name is that of a node, a slash and more, as an optimizer's state has.
bool is_slot(const std::string& name, const Graph& graph);

/// Throws if the checkpoint would be ignored, since it holds none of the variables, or a weight
/// that an import does not make trainable.
void require_match(const Checkpoint& checkpoint, const Graph& graph);

/// For a checkpoint that is about to be replaced. Throws if it holds what the model would not save.
void require_all_used(const Checkpoint& checkpoint, const Graph& graph);

/// The variables that a warm start may lack: the optimizers' counters, and the weights of imports.
std::set<std::string> fresh_at_warm_start(const Graph& graph);

/// Drops all that tells how far a training had come.
void keep_only_weights(Checkpoint& checkpoint, const Graph& graph);

}  // namespace tsrun

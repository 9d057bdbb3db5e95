#pragma once

#include "frontend/graph.h"
#include "io/document/document.h"

namespace tsrun {

inline bool is_archive(const Doc& doc) { return doc.find("archive") != nullptr; }

/// Makes the node `id` the archive that `doc` describes. Each tensor becomes a node NAME/KEY,
/// unless the model has one of that name, so all others must have been declared.
void add_archive(Graph& graph, NodeId id, const Doc& doc, bool holds_variables);

/// Once all nodes are defined: makes the archive own those under its name.
void gather_members(Graph& graph, NodeId archive);

}  // namespace tsrun

#pragma once

#include "frontend/graph.h"

namespace tsrun {

/// A node, a weight, a part of a function, the seed or the list of outputs, which two models do not
/// share.
struct Change {
  enum class Kind : std::uint8_t { Added, Removed, Changed };

  Kind kind;
  std::string name;
  bool is_weight = false;
  std::string before;  ///< Its formula or type; empty if it was added.
  std::string after;
  std::string detail;  ///< For a weight that kept its type: how its values differ.
};

/// By name, and whatever the models' formats.
std::vector<Change> find_changes(const Graph& before, const Graph& after);

}  // namespace tsrun

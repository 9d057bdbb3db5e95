#pragma once

#include "frontend/analysis.h"

namespace tsrun {

/// The functions whose calls `show --open` draws node by node: those that match a pattern, and
/// those that call one of them.
class OpenedFunctions {
 public:
  /// Only what `shown` needs is looked at. Throws if a pattern matches nothing.
  OpenedFunctions(const Graph& graph, const std::vector<std::string>& patterns,
                  const std::vector<Port>& shown);

  bool contains(int function) const { return is_open_[function]; }
  /// Whether the expression of a node outside all functions calls one.
  bool are_called_by(NodeId named) const;
  /// The parameters and named nodes of a function, and last its result.
  std::vector<NodeId> shown_nodes(int function) const;

 private:
  bool is_written(int function) const;

  const Graph& graph_;
  std::vector<std::vector<NodeId>> members_;  ///< For each function, its nodes that are needed.
  std::vector<bool> is_open_;
};

/// Those that a node calls, or gives to its op to call.
std::vector<int> functions_called_by(const Node& node);

/// The nodes in its operands, without what its functions use.
std::vector<NodeId> operand_nodes(const Node& node);

}  // namespace tsrun

#pragma once

#include "frontend/check.h"

namespace tsrun {

/// What lowering tells of a graph's named nodes, without running it.
struct NodeFacts {
  struct Facts {
    std::string type;  ///< "float32[N + P, 4*T, ?]", or several in parentheses. Empty if unknown.
    std::optional<TensorType> sized;  ///< If it is one tensor: its type at the assumed sizes.
    bool is_counted = false;          ///< Whether its FLOPs are known.
    double flops = 0;
  };

  std::map<std::string, Facts> nodes;
  std::map<std::string, double> flops_by_op;
  /// The dimensions that nothing binds, which count as 1. "?" stands for the unnamed ones.
  std::vector<std::string> open_dimensions;
};

NodeFacts find_node_facts(const Graph& graph, const std::vector<NodeId>& nodes,
                          const Assumptions& known, const HostEvaluator& evaluate);

}  // namespace tsrun

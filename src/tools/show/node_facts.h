#pragma once

#include <set>

#include "frontend/check.h"

namespace tsrun {

/// What lowering tells of a graph's named nodes, without running it.
struct NodeFacts {
  struct Facts {
    std::string type;  ///< "float32[N + P, 4*T, ?]", or several in parentheses. Empty if unknown.
    /// Of several results only. JSON does not count equal ones, as in "(60 x float32[2])".
    std::string spelt_out_type;
    std::optional<TensorType> sized;  ///< If it is one tensor: its type at the assumed sizes.
    bool is_counted = false;          ///< Whether its FLOPs are known.
    double flops = 0;
  };

  /// The nodes that lead to a call, each with the function that it calls. Empty outside functions.
  using CallPath = std::vector<std::pair<NodeId, int>>;
  /// Over all the times that a call is made, as in the trips of a chain.
  struct Call {
    std::int64_t times = 0;
    std::map<NodeId, std::set<std::string>> types;
    std::map<NodeId, double> flops;
    std::map<NodeId, std::set<std::string>> variables;  ///< Those that a node stands for.
  };

  std::map<std::string, Facts> nodes;
  std::map<CallPath, Call> calls;  ///< Only on request.
  std::map<std::string, double> flops_by_op;
  /// The dimensions that nothing binds, which count as 1. "?" stands for the unnamed ones.
  std::vector<std::string> open_dimensions;
};

NodeFacts find_node_facts(const Graph& graph, const std::vector<NodeId>& nodes,
                          const Assumptions& known, const HostEvaluator& evaluate,
                          bool wants_calls);

}  // namespace tsrun

#pragma once

#include "frontend/graph.h"

// How the calls of an expression get the labels that name their variables. The reader and the
// writer must agree on it.

namespace tsrun {

struct LabelledCall {
  int function;
  std::string* label;  ///< In the graph.
};

/// The calls of `owning` functions in the expression of `root`, in the order of their evaluation.
/// That expression takes in the nodes that are `is_inside`.
std::vector<LabelledCall> owning_calls_in(Graph& graph, NodeId root,
                                          const std::vector<bool>& owning,
                                          const std::function<bool(NodeId)>& is_inside);

/// NODE/dense, NODE/dense_1, ... for calls of these functions. What a function returns has no
/// `node`, and of `a, b` the first counts.
std::vector<std::string> usual_labels(std::string_view node,
                                      const std::vector<std::string>& functions);

}  // namespace tsrun

#pragma once

#include "io/document/document.h"
#include "runtime/session.h"

namespace tsrun {

/// One expression under `assert`, as part of a graph.
class Assertion {
 public:
  using Evaluate = std::function<std::vector<NamedTensor>(const std::vector<Fetch>&)>;

  /// Adds it to `graph`, which must outlive this. Throws if it cannot be read.
  Assertion(Graph& graph, const Doc& expression);

  Fetch fetch() const { return {name_}; }
  /// The model's own nodes that it names.
  std::vector<Fetch> subjects() const;

  /// Why `result` does not do, if it does not. The values behind a false one take another run.
  std::optional<Error> check(const Tensor* result, const Evaluate& evaluate);

 private:
  std::optional<NodeId> find_comparison() const;
  Fetch name_part(const Operand& operand);
  std::vector<std::string> compared_values(NodeId comparison, const Evaluate& evaluate);

  Graph& graph_;
  NodeId first_;  ///< Of the nodes that it added.
  std::string name_;
  Span span_;
};

}  // namespace tsrun

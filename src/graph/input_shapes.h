#pragma once

#include <map>

#include "graph/graph.h"

namespace tsrun {

/// The sizes that named dimensions have taken.
class DimensionBindings {
 public:
  /// Checks `shape` against the declared type of `input`, and binds the names in it.
  void bind(const Node& input, const Shape& shape);

  std::int64_t size_of(const std::string& name) const { return bound_.at(name).size; }

 private:
  struct Binding {
    std::int64_t size;
    const Node* input;
  };
  std::map<std::string, Binding> bound_;
};

/// The inputs whose type names `dimension`.
std::vector<NodeId> inputs_with_dimension(const Graph& graph, const std::string& dimension);

/// The names of all dimensions, each once.
std::vector<std::string> dimension_names(const Graph& graph);

/// "x: float32[N, 4], labels: int32[N]"
std::string describe_inputs(const Graph& graph);

}  // namespace tsrun

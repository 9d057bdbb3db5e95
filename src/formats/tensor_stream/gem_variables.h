#pragma once

#include "frontend/graph.h"

namespace tsrun::tensor_stream {

/// The variables of a graph that is being read. The gem's nodes know them by name.
class GemVariables {
 public:
  explicit GemVariables(Graph& graph) : graph_(graph) {}

  /// Its place in Graph::variables. It is added, without a value, if it is new.
  int number_of(const std::string& name) {
    const auto [entry, is_new] = numbers_.try_emplace(name, graph_.variables.size());
    if (is_new) graph_.variables.push_back({.name = name, .starts_unset = true});
    return entry->second;
  }
  Variable& operator[](const std::string& name) { return graph_.variables[number_of(name)]; }

 private:
  Graph& graph_;
  std::unordered_map<std::string, int> numbers_;
};

}  // namespace tsrun::tensor_stream

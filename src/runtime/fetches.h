#pragma once

#include <unordered_set>

#include "frontend/graph.h"
#include "ops/datum.h"

namespace tsrun {

struct Fetch {
  std::string name;
  Span span;
  /// If the node has several results, take them all as NAME:0, NAME:1, ... and not just the first.
  bool all_results = false;

  bool operator==(const Fetch& other) const {
    return name == other.name && all_results == other.all_results;
  }
};

/// Throws, with a near name as a hint, if the model has no such node.
Port port_of_fetch(const Graph& graph, const Fetch& fetch);

/// The model's outputs.
std::vector<Fetch> default_fetches(const Graph& graph);

/// Makes what was fetched the outputs of a program, each under a name of its own.
class OutputList {
 public:
  explicit OutputList(Builder& builder) : builder_(builder) {}

  void add(const Fetch& fetch, const Datum& datum);
  const std::vector<std::string>& names() const { return names_; }
  const std::vector<Labels>& labels() const { return labels_; }

 private:
  void add_one(const std::string& name, const Datum& datum);

  Builder& builder_;
  std::vector<std::string> names_;
  std::vector<Labels> labels_;
  std::unordered_set<std::string> taken_;
};

}  // namespace tsrun

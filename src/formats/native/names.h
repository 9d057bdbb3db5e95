#pragma once

#include <map>
#include <set>

#include "frontend/graph.h"

namespace tsrun {

/// Where an expression stands: in which node, and so in which scope and function.
struct Place {
  NodeId node;
  std::string scope;  ///< Empty, or like "outer/inner/".
};

/// Finds what a name means in a native model.
class Names {
 public:
  explicit Names(Graph& graph) : graph_(graph) {}

  /// Adds a node to the graph, and its name to its function if it has one.
  NodeId declare(Node node);
  void declare_scope(const std::string& name) { scopes_.insert(name); }

  /// Looks in the function, from the scope outwards; then the same in the model; then at
  /// dimensions.
  std::optional<Operand> find(const std::string& name, const Place& place) const;
  /// The same for the argument of `param`, which may be null. A callee may also be a function.
  std::optional<Operand> find(const std::string& name, const Place& place,
                              const Param* param) const;
  /// The error for a name that `find` does not know.
  Error unknown(const std::string& name, const Place& place) const;

  std::optional<int> function_named(std::string_view name) const;
  /// A function inside another can be called only there.
  bool is_visible(int function, const Place& place) const;
  /// Those of ops and of functions.
  std::vector<std::string> callable_names() const;

 private:
  std::optional<Port> find_in(int function, const std::string& name) const;

  Graph& graph_;
  std::map<std::pair<int, std::string>, NodeId> locals_;
  std::set<std::string> scopes_;
  /// Of the first `indexed_` functions. Imports add theirs to the graph directly.
  mutable std::map<std::string, int, std::less<>> function_by_name_;
  mutable int indexed_ = 0;
  mutable int searches_ = 0;
};

}  // namespace tsrun

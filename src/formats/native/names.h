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
  /// The library sees nothing of the model that is in the graph already.
  explicit Names(Graph& graph, bool is_library = false)
      : graph_(graph),
        is_library_(is_library),
        indexed_(is_library ? static_cast<int>(graph.functions.size()) : 0) {}

  /// Adds a node to the graph, and its name to its function if it has one.
  NodeId declare(Node node);
  void declare_scope(const std::string& name) { scopes_.insert(name); }
  void declare_import(const std::string& name) { imports_.insert(name); }
  /// Whether it is an import that could not be read, which has been reported.
  bool is_failed_import(const std::string& name) const {
    return imports_.contains(name) && !function_named(name);
  }

  /// Looks in the function, from the scope outwards; then the same in the model; then at
  /// dimensions.
  std::optional<Operand> find(const std::string& name, const Place& place) const;
  /// The same for the argument of `param`, which may be null. A callee may also be a function.
  std::optional<Operand> find(const std::string& name, const Place& place, const Param* param);
  /// The error for a name that `find` does not know.
  Error unknown(const std::string& name, const Place& place) const;

  /// For a name that no node has yet, but that may be of a variable which a call owns.
  Operand presume_owned(const std::string& name, const Place& place, const Span& span);
  /// Once the calls have their variables: an error for each such name that is none.
  std::vector<Error> unknown_presumed();

  std::optional<int> function_named(std::string_view name) const;
  /// The function that a call there means. The model's own come first, so that a new op never
  /// changes what a model means, and the library's come after the ops.
  std::optional<int> callable(const std::string& name, const Place& place);
  /// Those of the model and of the library.
  std::vector<std::string> function_names() const;
  /// Those of ops and of functions.
  std::vector<std::string> callable_names() const;

 private:
  std::optional<Port> find_in(int function, const std::string& name) const;
  /// A function inside another can be called only there.
  bool is_visible(int function, const Place& place) const;

  Graph& graph_;
  bool is_library_;
  std::map<std::string, int> library_;  ///< Empty until a layer of it is called.
  std::vector<std::pair<NodeId, Place>> presumed_;
  std::map<std::pair<int, std::string>, NodeId> locals_;
  std::set<std::string> scopes_;
  std::set<std::string> imports_;

  /// Of the first `indexed_` functions. Imports add theirs to the graph directly.
  mutable std::map<std::string, int, std::less<>> function_by_name_;
  mutable int indexed_;
  mutable int searches_ = 0;
};

}  // namespace tsrun

#include "formats/native/names.h"

#include "formats/native/layer_library.h"
#include "frontend/input_shapes.h"
#include "frontend/owned_variables.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

/// "a/b/" to "a/" to "".
std::string_view outer_scope(std::string_view scope) {
  scope.remove_suffix(1);
  return scope.substr(0, scope.rfind('/') + 1);
}

}  // namespace

NodeId Names::declare(Node node) {
  if (node.function >= 0 && node.role != Node::Role::Part) {
    const auto [entry, is_new] =
        locals_.emplace(std::pair(node.function, node.name), graph_.size());
    if (!is_new) throw duplicate_name(node, graph_[entry->second]);
  }
  return graph_.add(std::move(node));
}

std::optional<Port> Names::find_in(int function, const std::string& name) const {
  if (function < 0) return is_library_ ? std::nullopt : graph_.find(name);
  if (const auto found = locals_.find({function, name}); found != locals_.end())
    return Port{found->second};
  const auto numbered = split_result(name);
  const auto found = numbered ? locals_.find({function, numbered->first}) : locals_.end();
  return found == locals_.end() ? std::nullopt
                                : std::optional(Port{found->second, numbered->second});
}

bool Names::is_visible(int function, const Place& place) const {
  const int parent = graph_.functions[function].parent;
  int around = graph_[place.node].function;
  while (around >= 0 && around != parent) around = graph_.functions[around].parent;
  return around == parent;
}

std::optional<Operand> Names::find(const std::string& name, const Place& place) const {
  // A node that uses its own name means an outer one, if there is one. Otherwise it is a cycle.
  std::optional<Port> itself;
  const auto search = [&](int function, std::string_view scope) -> std::optional<Port> {
    for (;; scope = outer_scope(scope)) {
      const auto port = find_in(function, cat(scope, name));
      if (port && port->node != place.node) return port;
      if (port) itself = port;
      if (scope.empty()) return std::nullopt;
    }
  };
  int function = graph_[place.node].function;
  std::optional<Port> port = search(function, place.scope);
  while (!port && function >= 0) port = search(function = graph_.functions[function].parent, "");
  if (port || itself) return Operand::of(port ? *port : *itself);
  if (is_library_ || inputs_with_dimension(graph_, name).empty() || name.empty())
    return std::nullopt;
  return Operand{.kind = Operand::Kind::Dimension, .dimension = name};
}

std::optional<Operand> Names::find(const std::string& name, const Place& place,
                                   const Param* param) {
  const bool is_callee = param != nullptr && param->kind == Param::Kind::Callee;
  std::optional<Operand> value = find(name, place);
  // A layer of the library hides nothing of the model's.
  const std::optional<int> function =
      is_callee && (!value || function_named(name)) ? callable(name, place) : std::nullopt;
  return function ? Operand{.kind = Operand::Kind::Function, .function = *function} : value;
}

Operand Names::presume_owned(const std::string& name, const Place& place, const Span& span) {
  std::string_view scope = place.scope;
  while (!scope.empty() && !graph_.find(cat(scope, name.substr(0, name.find('/')))))
    scope = outer_scope(scope);
  const std::string full = cat(scope, name);
  if (const std::optional<Port> known = graph_.find(full)) return Operand::of(*known);
  return Operand::of(Port{presumed_.emplace_back(graph_.add_implied(full, span), place).first});
}

std::vector<Error> Names::unknown_presumed() {
  std::vector<Error> errors;
  for (const auto& [id, place] : presumed_) {
    if (owner_of(graph_, id) >= 0) continue;
    graph_[id].body = Node::Invalid{};
    graph_[id].role = Node::Role::Part;
    errors.push_back(unknown(graph_[id].name, place).at(graph_[id].span));
  }
  return errors;
}

Error Names::unknown(const std::string& name, const Place& place) const {
  Error error("unknown name '", name, "'");
  // Each search reads all names, so a model with thousands of mistakes gets only so many.
  constexpr int most_searches = 100;
  if (++searches_ > most_searches) return error;
  if (scopes_.contains(name)) {
    return error.hint("'", name, "' is a scope; its nodes are written in backquotes: `", name,
                      "/NAME`");
  }
  std::vector<std::string> candidates = dimension_names(graph_);
  const auto add = [&](const std::string& full) {
    if (full == graph_[place.node].name) return;
    candidates.push_back(full.starts_with(place.scope) ? full.substr(place.scope.size()) : full);
  };
  for (const auto& [key, id] : locals_) {
    if (key.first == graph_[place.node].function) add(key.second);
  }
  for (const std::string& full : graph_.names()) {
    const bool is_piece =
        full.ends_with("/" + name) || full.ends_with("-" + name) || full.starts_with(name + "-");
    if (is_piece) return error.hint("did you mean `", full, "`, with the backquotes?");
    add(full);
  }
  if (!closest(name, candidates) && (function_named(name) || registry().find(name) != nullptr)) {
    return error.hint("'", name, "' can only be called, as in ", name, "(...)");
  }
  const std::string hint = suggestion(name, candidates, "the names here are");
  return error.hint(hint.empty() ? "the model defines no other name" : hint);
}

std::optional<int> Names::function_named(std::string_view name) const {
  for (; indexed_ < std::ssize(graph_.functions); ++indexed_) {
    const Function& function = graph_.functions[indexed_];
    if (!function.is_initial && function.is_from_library == is_library_)
      function_by_name_.emplace(function.name, indexed_);
  }
  const auto found = function_by_name_.find(name);
  return found == function_by_name_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int> Names::callable(const std::string& name, const Place& place) {
  if (const auto own = function_named(name); own && is_visible(*own, place)) return own;
  if (is_library_ || registry().find(name) != nullptr ||
      std::ranges::count(library_layer_names(), name) == 0)
    return std::nullopt;
  if (library_.empty()) {
    int function = static_cast<int>(graph_.functions.size());
    add_layer_library(graph_);
    for (; function < std::ssize(graph_.functions); ++function)
      library_.emplace(graph_.functions[function].name, function);
  }
  return library_.at(name);
}

std::vector<std::string> Names::function_names() const {
  std::vector<std::string> names = library_layer_names();
  for (const Function& function : graph_.functions) {
    if (!function.is_initial && !function.is_from_library) names.push_back(function.name);
  }
  return names;
}

std::vector<std::string> Names::callable_names() const {
  std::vector<std::string> names = function_names();
  std::ranges::copy(registry().names(), std::back_inserter(names));
  return names;
}

}  // namespace tsrun

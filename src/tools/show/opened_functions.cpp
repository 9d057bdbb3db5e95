#include "tools/show/opened_functions.h"

#include <set>

#include "core/pattern.h"

namespace tsrun {
namespace {

bool has_own_name(const Node& node) {
  return node.role != Node::Role::Part && node.as<Node::Own>() == nullptr;
}

/// The built-in layers must be named in full, so that `*` means the model's own functions.
std::vector<NodeId> results_of_matching(const Graph& graph, const std::string& pattern) {
  std::vector<NodeId> results;
  std::vector<std::string> names;
  for (const Function& function : graph.functions) {
    if (function.is_initial) continue;
    if (!function.is_from_library) names.push_back(function.name);
    if (function.is_from_library ? pattern == function.name
                                 : matches_pattern(pattern, function.name))
      results.push_back(function.result);
  }
  if (!results.empty()) return results;
  throw Error("no function or import matches --open '", pattern, "'")
      .hint(names.empty() ? "the model has none of its own"
                          : suggestion(pattern, names, "its functions and imports are"));
}

/// With the other functions that have the same body.
std::vector<int> matching_functions(const Graph& graph, const std::vector<std::string>& patterns) {
  std::set<NodeId> results;
  for (const std::string& pattern : patterns) {
    for (const NodeId result : results_of_matching(graph, pattern)) results.insert(result);
  }
  std::vector<int> functions;
  for (int function = 0; function < std::ssize(graph.functions); ++function) {
    if (results.contains(graph.functions[function].result)) functions.push_back(function);
  }
  return functions;
}

}  // namespace

OpenedFunctions::OpenedFunctions(const Graph& graph, const std::vector<std::string>& patterns,
                                 const std::vector<Port>& shown)
    : graph_(graph), members_(graph.functions.size()), is_open_(graph.functions.size()) {
  const std::vector<bool> is_needed = find_needed_nodes(graph, shown);
  std::vector<std::vector<int>> callers(graph.functions.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const int function = graph[id].function;
    if (function < 0 || !is_needed[id]) continue;
    members_[function].push_back(id);
    for (const int called : functions_called_by(graph[id])) callers[called].push_back(function);
  }
  for (std::vector<int> stack = matching_functions(graph, patterns); !stack.empty();) {
    const int function = stack.back();
    stack.pop_back();
    if (is_open_[function] || !is_written(function)) continue;
    is_open_[function] = true;
    std::ranges::copy(callers[function], back_inserter(stack));
  }
}

bool OpenedFunctions::are_called_by(NodeId named) const {
  std::set<NodeId> seen;
  for (std::vector<NodeId> stack = {named}; !stack.empty();) {
    const NodeId id = stack.back();
    stack.pop_back();
    const Node& node = graph_[id];
    if (node.function >= 0 || (id != named && has_own_name(node)) || !seen.insert(id).second)
      continue;
    if (std::ranges::any_of(functions_called_by(node), [&](int one) { return contains(one); }))
      return true;
    std::ranges::copy(operand_nodes(node), back_inserter(stack));
  }
  return false;
}

std::vector<NodeId> OpenedFunctions::shown_nodes(int function) const {
  const NodeId result = graph_.functions[function].result;
  std::vector<NodeId> nodes;
  std::ranges::copy_if(members_[function], back_inserter(nodes),
                       [&](NodeId id) { return id != result && has_own_name(graph_[id]); });
  nodes.push_back(result);
  return nodes;
}

/// Readers of other formats also use functions to spell out single ops. Those have only parts.
bool OpenedFunctions::is_written(int function) const {
  const Node& result = graph_[graph_.functions[function].result];
  const bool is_native = graph_.format.empty() && !result.is_imported;
  return is_native || result.as<Node::Define>() == nullptr ||
         std::ranges::any_of(members_[function], [&](NodeId id) {
           return has_own_name(graph_[id]) && graph_[id].as<Node::Parameter>() == nullptr;
         });
}

std::vector<int> functions_called_by(const Node& node) {
  std::vector<int> functions;
  if (const auto* invoke = node.as<Node::Invoke>()) functions.push_back(invoke->function);
  for (const Operand* operand : operands_of(node, Operands::Written)) {
    for_each_part(*operand, [&](const Operand& part) {
      if (part.kind == Operand::Kind::Function && node.as<Node::Own>() == nullptr)
        functions.push_back(part.function);
    });
  }
  return functions;
}

std::vector<NodeId> operand_nodes(const Node& node) {
  std::vector<NodeId> nodes;
  for (const Operand* operand : operands_of(node, Operands::Written))
    std::ranges::copy(nodes_in(*operand), back_inserter(nodes));
  return nodes;
}

}  // namespace tsrun

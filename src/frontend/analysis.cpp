#include "frontend/analysis.h"

#include <map>

#include "frontend/input_shapes.h"
#include "frontend/owned_variables.h"

namespace tsrun {
namespace {

/// Marks all that the marked nodes lead to.
template <class Neighbours>
void spread(std::vector<bool>& marked, const Neighbours& neighbours_of) {
  std::vector<NodeId> stack;
  for (NodeId id = 0; id < std::ssize(marked); ++id) {
    if (marked[id]) stack.push_back(id);
  }
  while (!stack.empty()) {
    const NodeId id = stack.back();
    stack.pop_back();
    for (const NodeId next : neighbours_of(id)) {
      if (!marked[next]) stack.push_back(next);
      marked[next] = true;
    }
  }
}

/// A variable that is only named exists through a call that owns it. Gives whether any was added.
bool add_missing_owners(const Graph& graph, std::vector<bool>& needed) {
  if (std::ranges::none_of(graph.variables, &Variable::is_owned)) return false;
  std::vector<bool> has_owner(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!needed[id]) continue;
    for (const Operand& owned : graph[id].owned) has_owner[owned.port.node] = true;
  }
  bool has_added = false;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const NodeId owner = needed[id] && !has_owner[id] ? owner_of(graph, id) : -1;
    if (owner < 0 || needed[owner]) continue;
    needed[owner] = needed[entry_of(graph, owner)] = has_added = true;
  }
  return has_added;
}

}  // namespace

std::vector<bool> find_unused_nodes(const Graph& graph) {
  std::vector<bool> unused(graph.size(), true);
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const NodeId dependency : dependencies_of(graph, id)) unused[dependency] = false;
  }
  return unused;
}

std::vector<bool> find_dependents(const Graph& graph, const std::vector<NodeId>& sources) {
  std::vector<bool> marked(graph.size());
  if (sources.empty()) return marked;
  for (const NodeId id : sources) marked[id] = true;
  std::vector<std::vector<NodeId>> users(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const NodeId dependency : dependencies_of(graph, id)) users[dependency].push_back(id);
  }
  spread(
      marked, [&](NodeId id) -> const auto& { return users[id]; });
  return marked;
}

std::vector<bool> find_needed_nodes(const Graph& graph, const std::vector<Port>& outputs,
                                    Operands which) {
  std::vector<bool> needed(graph.size());
  for (const Port port : outputs) needed[port.node] = true;
  std::map<NodeId, std::vector<NodeId>> parameters;  // By the result of their function.
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].as<Node::Parameter>() != nullptr)
      parameters[graph.functions[graph[id].function].result].push_back(id);
  }
  const auto needs_of = [&](NodeId id) {
    std::vector<NodeId> next = dependencies_of(graph, id, which);
    if (const auto own = parameters.find(id); own != parameters.end())
      next.insert(next.end(), own->second.begin(), own->second.end());
    for (const Operand* operand : operands_of(graph[id], which)) {
      for_each_part(*operand, [&](const Operand& part) {
        if (part.kind == Operand::Kind::Dimension)
          next.push_back(inputs_with_dimension(graph, part.dimension).at(0));
      });
    }
    return next;
  };
  spread(needed, needs_of);
  while (which == Operands::All && add_missing_owners(graph, needed)) spread(needed, needs_of);
  return needed;
}

bool needs_training(const Graph& graph) {
  return graph.checkpoint.empty() && std::ranges::any_of(graph.variables, &Variable::is_trainable);
}

std::vector<bool> find_assigning_nodes(const Graph& graph) {
  std::vector<NodeId> assignments;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto* apply = graph[id].as<Node::Apply>();
    if (apply != nullptr && apply->op->assigns) assignments.push_back(id);
  }
  return find_dependents(graph, assignments);
}

std::vector<std::string> default_outputs(const Graph& graph) {
  const std::vector<bool> unused = find_unused_nodes(graph);
  const std::vector<bool> assigns = find_assigning_nodes(graph);
  std::vector<std::string> found;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (unused[id] && !assigns[id] && !node.is_imported && node.function < 0 &&
        node.role == Node::Role::Named && node.as<Node::Input>() == nullptr &&
        node.as<Node::Variable>() == nullptr) {
      found.push_back(node.name);
    }
  }
  return found;
}

std::vector<bool> find_conditional_nodes(const Graph& graph) {
  std::vector<bool> needed = find_unused_nodes(graph);
  spread(needed, [&](NodeId id) { return dependencies_of(graph, id, Operands::Eager); });
  needed.flip();
  return needed;
}

void watch_gradient_sources(Graph& graph) {
  std::vector<bool> watched(graph.size());
  std::vector<std::vector<const Node::Invoke*>> calls(graph.functions.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (const auto* invoke = graph[id].as<Node::Invoke>())
      calls[invoke->function].push_back(invoke);
    const auto* apply = graph[id].as<Node::Apply>();
    for (std::size_t i = 0; apply != nullptr && i < apply->arguments.size(); ++i) {
      if (apply->op->params[i].kind != Param::Kind::Sources) continue;
      for (const NodeId source : nodes_in(apply->arguments[i])) watched[source] = true;
    }
  }
  spread(watched, [&](NodeId id) {
    std::vector<NodeId> arguments;
    const auto* parameter = graph[id].as<Node::Parameter>();
    if (parameter == nullptr) return arguments;
    for (const Node::Invoke* call : calls[graph[id].function]) {
      for (const NodeId argument : nodes_in(call->arguments[parameter->index]))
        arguments.push_back(argument);
    }
    return arguments;
  });
  for (NodeId id = 0; id < graph.size(); ++id) graph[id].is_watched = watched[id];
}

}  // namespace tsrun

#include "runtime/restoring.h"

namespace tsrun {
namespace {

std::set<std::string> variable_names(const Graph& graph) {
  std::set<std::string> names;
  for (const Variable& variable : graph.variables) names.insert(variable.name);
  return names;
}

std::vector<std::string> entry_names(const Checkpoint& checkpoint) {
  std::vector<std::string> names;
  for (const auto& entry : checkpoint.entries) names.push_back(entry.first);
  return names;
}

/// The model would run with the weights of its import's file, and not with the trained ones.
void refuse_frozen_weights(const Checkpoint& checkpoint, const Graph& graph) {
  for (const auto& [name, entry] : checkpoint.entries) {
    const std::optional<Port> port = graph.find(name);
    if (!port || !graph[port->node].is_imported || graph[port->node].role != Node::Role::Constant)
      continue;
    throw Error("the checkpoint has a trained '", name, "', which is a constant in the model")
        .in_file(checkpoint.path)
        .hint("give the import the `trainable` that it was trained with");
  }
}

std::set<std::string> step_counters(const Graph& graph) {
  std::set<std::string> names;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto* apply = graph[id].as<Node::Apply>();
    for (std::size_t i = 0; apply != nullptr && i < apply->arguments.size(); ++i) {
      if (apply->op->params[i].name != "global_step") continue;
      for (const NodeId counter : nodes_in(apply->arguments[i])) {
        if (const auto* variable = graph[counter].as<Node::Variable>())
          names.insert(graph.variables[variable->index].name);
      }
    }
  }
  return names;
}

}  // namespace

bool is_slot(const std::string& name, const Graph& graph) {
  for (std::size_t slash = name.find('/'); slash != std::string::npos;
       slash = name.find('/', slash + 1)) {
    if (graph.find(name.substr(0, slash))) return true;
  }
  return false;
}

void require_match(const Checkpoint& checkpoint, const Graph& graph) {
  refuse_frozen_weights(checkpoint, graph);
  const auto is_held = [&](const Variable& one) { return checkpoint.entries.contains(one.name); };
  // One without variables still has the step and the seed.
  if (graph.variables.empty() ? checkpoint.entries.empty()
                              : std::ranges::any_of(graph.variables, is_held))
    return;
  const std::set<std::string> wanted = variable_names(graph);
  const std::vector<std::string> held = entry_names(checkpoint);
  throw Error(wanted.empty() ? "the model has no variables to restore"
                             : "none of the model's variables is in this checkpoint")
      .in_file(checkpoint.path)
      .hint(wanted.empty() ? "--feeds gives a file's tensors to inputs and constants"
                           : cat("the model has ", join_some({wanted.begin(), wanted.end()})))
      .hint("the checkpoint holds ", held.empty() ? "nothing" : join_some(held));
}

void require_all_used(const Checkpoint& checkpoint, const Graph& graph) {
  const std::set<std::string> variables = variable_names(graph);
  std::vector<std::string> unused;
  for (const auto& [name, entry] : checkpoint.entries) {
    if (!variables.contains(name) && !(entry.dtype && is_slot(name, graph))) unused.push_back(name);
  }
  if (unused.empty()) return;
  throw Error("saving onto this checkpoint would lose what the model does not use: ",
              join_some(unused))
      .in_file(checkpoint.path)
      .hint("give --save another name");
}

std::set<std::string> fresh_at_warm_start(const Graph& graph) {
  std::set<std::string> names = step_counters(graph);
  for (const Variable& variable : graph.variables) {
    if (graph[variable.node].is_imported && variable.initial.literal) names.insert(variable.name);
  }
  return names;
}

void keep_only_weights(Checkpoint& checkpoint, const Graph& graph) {
  const std::set<std::string> variables = variable_names(graph);
  const std::set<std::string> counters = step_counters(graph);
  std::erase_if(checkpoint.entries, [&](const auto& entry) {
    return !variables.contains(entry.first) || counters.contains(entry.first);
  });
  checkpoint.counters.clear();
}

}  // namespace tsrun

#include "formats/export/freeze.h"

#include "frontend/analysis.h"

namespace tsrun {
namespace {

Error without_value(const std::string& name) {
  return Error("the variable '", name,
               "' has no value to freeze: run its initialiser with --run, or load a checkpoint "
               "with --restore");
}

void refuse_assignment(const Node& node) {
  const auto* apply = node.as<Node::Apply>();
  if (apply == nullptr || !apply->op->assigns) return;
  throw Error("the node '", node.name, "' changes a variable, so it cannot be frozen")
      .at(node.span)
      .hint("name what to keep with -f");
}

/// A constant cannot be asked whether it is initialised, so the answers are frozen too.
void answer_if_initialised(Graph& graph, const VariableValues& values) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto* apply = graph[id].as<Node::Apply>();
    if (apply == nullptr || apply->op->name != "is_variable_initialized") continue;
    const std::vector<NodeId> asked = nodes_in(apply->arguments[0]);
    const auto* variable = asked.size() == 1 ? graph[asked[0]].as<Node::Variable>() : nullptr;
    if (variable == nullptr) continue;
    graph[id].body =
        Node::Define{Operand::flag(values.contains(graph.variables[variable->index].name))};
  }
}

/// A call owns all variables of its function, also those in a branch that it never takes.
void drop_unused_variables(Graph& graph, const VariableValues& values) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    std::erase_if(graph[id].owned, [&](const Operand& owned) {
      return graph.is_implied(owned.port.node) && !values.contains(graph[owned.port.node].name);
    });
  }
}

}  // namespace

void freeze(Graph& graph, const VariableValues& values, const std::vector<Port>& outputs) {
  answer_if_initialised(graph, values);
  // A branch for training may stay, as long as it is not taken.
  const std::vector<bool> always = find_needed_nodes(graph, outputs, Operands::Eager);
  drop_unused_variables(graph, values);
  for (NodeId id = 0; id < graph.size(); ++id) {
    Node& node = graph[id];
    if (always[id]) refuse_assignment(node);
    const auto* reference = node.as<Node::Variable>();
    if (reference == nullptr) continue;
    const Variable& variable = graph.variables[reference->index];
    const auto value = values.find(variable.name);
    if (value == values.end()) {
      if (always[id]) throw without_value(variable.name).at(node.span);
      node.body = Node::Invalid{without_value(variable.name).at(node.span)};
    } else if (variable.node != id) {
      node.body = Node::Define{Operand::of(Port{variable.node})};
    } else {
      node.body = Node::Define{Operand::of(Literal{value->second})};
      if (node.role == Node::Role::Part) node.name = variable.name;
      if (node.role == Node::Role::Named) node.role = Node::Role::Constant;
    }
  }
  graph.variables.clear();
  graph.runs_in_sequence = false;
}

void start_from(Graph& graph, const VariableValues& values) {
  for (Variable& variable : graph.variables) {
    if (!values.contains(variable.name)) continue;
    variable.initial = Operand::of(Literal{values.at(variable.name)});
    variable.starts_unset = false;
  }
}

}  // namespace tsrun

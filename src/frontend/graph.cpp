#include "frontend/graph.h"

#include <charconv>

#include "frontend/size_limits.h"

namespace tsrun {
namespace {

bool is_public(const Node& node) { return node.role != Node::Role::Part && node.function < 0; }

void change_all(Operand& operand, const std::function<void(Operand&)>& change) {
  for (Operand& item : operand.items) change_all(item, change);
  change(operand);
}

}  // namespace

NodeId Graph::add(Node node) {
  const NodeId id = size();
  if (id == most_nodes) throw too_many_nodes(node.span);
  if (is_public(node)) {
    const auto [entry, is_new] = by_name_.emplace(node.name, id);
    if (!is_new) throw duplicate_name(node, nodes_[entry->second]);
  }
  if (node.as<Node::Input>() != nullptr) inputs_.push_back(id);
  nodes_.push_back(std::move(node));
  return id;
}

Port Graph::use_training(const Span& span) {
  if (const std::optional<Port> known = find(training_name)) return *known;
  training_ = add({Node::Define{Operand::flag(false)}, training_name, Node::Role::Constant, span});
  return {training_};
}

NodeId Graph::add_implied(const std::string& variable, const Span& span) {
  const NodeId id =
      add({Node::Variable{static_cast<int>(variables.size())}, variable, Node::Role::Named, span});
  variables.push_back({.name = variable, .node = id, .is_owned = true});
  return id;
}

bool Graph::is_implied(NodeId id) const {
  const auto* reference = nodes_[id].as<Node::Variable>();
  return reference != nullptr && variables[reference->index].is_owned &&
         variables[reference->index].initial.kind == Operand::Kind::None;
}

Operand Graph::add_part(NodeId owner, Node::Body body, const Span& span) {
  const Node& whole = nodes_[owner];
  // What a name brings into the graph in the middle of an expression does not count.
  NodeId previous = size() - 1;
  while (previous > owner && (is_built_in(previous) || is_implied(previous) ||
                              is_from_library(nodes_[previous]) != is_from_library(whole)))
    --previous;
  const Node& last = nodes_[previous];
  const int part = (last.name == whole.name && last.function == whole.function ? last.part : 0) + 1;
  const NodeId id = add({std::move(body), whole.name, Node::Role::Part, span, whole.device,
                         whole.after, whole.function, part});
  return Operand::of(Port{id}, nodes_[id].span);  // `span` may have been in a node that has moved.
}

void Graph::define(NodeId id, Operand value) {
  Node& last = nodes_.back();
  const bool is_last_part = value.kind == Operand::Kind::Port && value.port == Port{size() - 1} &&
                            last.role == Node::Role::Part && value.port.node != id &&
                            last.as<Node::Variable>() == nullptr;
  if (!is_last_part) {
    nodes_[id].body = Node::Define{std::move(value)};
    return;
  }
  nodes_[id].body = std::move(last.body);
  nodes_[id].span = last.span;
  nodes_[id].part = last.part;
  nodes_.pop_back();
}

void Graph::fix_at_default(NodeId input) {
  Node& node = nodes_[input];
  node.body = Node::Define{node.as<Node::Input>()->fallback};
  node.role = Node::Role::Constant;
  std::erase(inputs_, input);
}

void Graph::make_input(NodeId id, DeclaredType type) {
  if (nodes_[id].as<Node::Input>() == nullptr) inputs_.push_back(id);
  nodes_[id].body = Node::Input{std::move(type)};
  nodes_[id].role = Node::Role::Named;
  nodes_[id].after.clear();
}

std::optional<Port> Graph::find(const std::string& wanted) const {
  if (const auto exact = by_name_.find(wanted); exact != by_name_.end()) return Port{exact->second};
  const auto numbered = split_result(wanted);
  const auto node = numbered ? by_name_.find(numbered->first) : by_name_.end();
  return node == by_name_.end() ? std::nullopt
                                : std::optional(Port{node->second, numbered->second});
}

std::optional<std::pair<std::string, int>> split_result(const std::string& name) {
  const std::size_t colon = name.rfind(':');
  const char* end = name.data() + name.size();
  int result = -1;
  if (colon == std::string::npos || std::from_chars(&name[colon + 1], end, result).ptr != end ||
      result < 0)
    return std::nullopt;
  return std::pair(name.substr(0, colon), result);
}

std::vector<std::string> Graph::names() const {
  std::vector<std::string> found;
  for (const Node& node : nodes_) {
    if (is_public(node)) found.push_back(node.name);
  }
  return found;
}

Error duplicate_name(const Node& second, const Node& first) {
  return Error("duplicate name '", second.name, "'")
      .at(second.span)
      .note("it is also defined here", first.span)
      .hint("rename one of them");
}

std::vector<const Operand*> operands_of(const Node& node, Operands which) {
  constexpr std::size_t usual_count = 8;
  std::vector<const Operand*> operands;
  operands.reserve(usual_count);
  const auto add_all = [&](const std::vector<Operand>& list) {
    for (const Operand& operand : list) operands.push_back(&operand);
  };
  const auto add_arguments = [&](const Node::Apply& call) {
    for (std::size_t i = 0; i < call.arguments.size(); ++i) {
      if (which != Operands::Eager || call.op->params[i].kind != Param::Kind::Callee)
        operands.push_back(&call.arguments[i]);
    }
  };
  add_all(node.after);
  if (which == Operands::All) add_all(node.owned);
  std::visit(
      Overloaded{[&](const Node::Input& input) { operands.push_back(&input.fallback); },
                 [&](const Node::Define& define) { operands.push_back(&define.value); },
                 [&](const Node::Unpack& unpack) { operands.push_back(&unpack.list); },
                 [&](const Node::Parameter& parameter) { operands.push_back(&parameter.fallback); },
                 [&](const Node::Own& own) {
                   if (which != Operands::Eager) operands.push_back(&own.initial);
                 },
                 [](const Node::Archive&) {}, [](const Node::Variable&) {}, add_arguments,
                 [&](const auto& call) { add_all(call.arguments); }},
      node.body);
  return operands;
}

void change_operands(Node& node, const std::function<void(Operand&)>& change) {
  // They are this node's own, which is not const.
  for (const Operand* operand : operands_of(node))
    change_all(const_cast<Operand&>(*operand), change);
}

void change_operands(Graph& graph, const std::function<void(Operand&)>& change) {
  for (NodeId id = 0; id < graph.size(); ++id) change_operands(graph[id], change);
  for (Variable& variable : graph.variables) change_all(variable.initial, change);
}

std::vector<NodeId> nodes_in(const Operand& operand) {
  std::vector<NodeId> found;
  for_each_part(operand, [&](const Operand& part) {
    if (part.kind == Operand::Kind::Port) found.push_back(part.port.node);
  });
  return found;
}

std::vector<NodeId> dependencies_of(const Graph& graph, NodeId id, Operands which) {
  std::vector<NodeId> found;
  std::vector<const Operand*> operands = operands_of(graph[id], which);
  if (const auto* variable = graph[id].as<Node::Variable>())
    operands.push_back(&graph.variables[variable->index].initial);
  for (const Operand* operand : operands) {
    for_each_part(*operand, [&](const Operand& part) {
      if (part.kind == Operand::Kind::Port) found.push_back(part.port.node);
      if (part.kind == Operand::Kind::Function)
        found.push_back(graph.functions[part.function].result);
    });
  }
  if (const auto* invoke = graph[id].as<Node::Invoke>()) {
    found.push_back(graph.functions[invoke->function].result);
  }
  return found;
}

}  // namespace tsrun

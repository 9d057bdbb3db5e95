#include "tools/train/objective.h"

#include <set>

#include "frontend/analysis.h"

namespace tsrun {
namespace {

bool minimizes(const Node& node) {
  const auto* apply = node.as<Node::Apply>();
  return apply != nullptr && apply->op->name == "minimize" && node.function < 0;
}

}  // namespace

std::string find_step(const Graph& graph, const std::vector<std::string>& initialisers) {
  const std::vector<bool> assigns = find_assigning_nodes(graph);
  const std::vector<bool> unused = find_unused_nodes(graph);
  std::vector<std::string> last;
  std::vector<std::string> optimizers;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].role != Node::Role::Named || graph[id].function >= 0 || graph[id].is_imported ||
        std::ranges::count(initialisers, graph[id].name) > 0)
      continue;
    if (assigns[id] && unused[id]) last.push_back(graph[id].name);
    if (minimizes(graph[id])) optimizers.push_back(graph[id].name);
  }
  if (last.size() == 1) return last[0];
  if (optimizers.size() == 1) return optimizers[0];
  if (last.empty())
    throw Error("no node of the model changes a variable")
        .hint(R"(add one, as in step: minimize(loss, optimizer="adam"))");
  throw Error("several nodes change variables: ", join_some(last))
      .hint("name the one to run for each batch with --step");
}

std::optional<std::string> name_loss(Graph& graph, NodeId step) {
  std::set<NodeId> seen;
  for (std::vector<NodeId> queue = {step}; !queue.empty();) {
    const NodeId id = queue.back();
    queue.pop_back();
    if (!seen.insert(id).second) continue;
    if (!minimizes(graph[id])) {
      std::ranges::copy(dependencies_of(graph, id, Operands::Eager), std::back_inserter(queue));
      continue;
    }
    const Operand loss = graph[id].as<Node::Apply>()->arguments[0];
    const bool is_named = loss.kind == Operand::Kind::Port && loss.port.result == Port::whole &&
                          graph[loss.port.node].role != Node::Role::Part;
    if (is_named) return graph[loss.port.node].name;
    std::string name = "loss";
    while (graph.find(name)) name += "_";
    graph.add(
        {.body = Node::Define{loss}, .name = name, .span = loss.span, .device = graph[id].device});
    return name;
  }
  return std::nullopt;
}

}  // namespace tsrun

#include "frontend/inlining.h"

namespace tsrun {
namespace {

class Inliner {
 public:
  explicit Inliner(Graph& graph) : graph_(graph), members_(graph.functions.size()) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (graph[id].function >= 0) members_[graph[id].function].push_back(id);
    }
    for (const Function& function : graph.functions) {
      if (function.parent >= 0) members_[function.parent].clear();
    }
  }

  void run() {
    // Calls of calls can multiply without bound.
    const NodeId most = graph_.size() + 200'000;
    for (NodeId id = 0; id < graph_.size() && graph_.size() < most; ++id) {
      const auto* call = graph_[id].as<Node::Invoke>();
      if (call != nullptr && graph_[id].function < 0 && call->label.empty() &&
          !members_[call->function].empty())
        replace(id, Node::Invoke(*call));
    }
  }

 private:
  void replace(NodeId id, const Node::Invoke& call) {
    const std::string caller = callers_.contains(id) ? callers_.at(id) : graph_[id].name;
    std::map<NodeId, NodeId> copies;
    std::map<std::string, std::string> names;
    for (const NodeId member : members_[call.function]) {
      copies.emplace(member, graph_.size() + std::ssize(copies));
      const Node& node = graph_[member];
      if (node.role != Node::Role::Part && node.as<Node::Parameter>() == nullptr)
        names.emplace(node.name, free_name(caller, node.name));
    }
    for (const NodeId member : members_[call.function]) {
      Node copy = graph_[member];
      change_operands(copy, [&](Operand& operand) {
        if (operand.kind == Operand::Kind::Port && copies.contains(operand.port.node))
          operand.port.node = copies.at(operand.port.node);
      });
      if (const auto* parameter = copy.as<Node::Parameter>()) {
        const Operand& given = call.arguments[parameter->index];
        copy.body = Node::Define{given.kind != Operand::Kind::None ? given : parameter->fallback};
        copy.role = Node::Role::Part;
      }
      copy.function = -1;
      copy.name = names.contains(copy.name) ? names.at(copy.name) : graph_[id].name;
      if (copy.device.spec.empty()) copy.device = graph_[id].device;
      callers_.emplace(graph_.add(std::move(copy)), caller);
    }
    graph_[id].body =
        Node::Define{Operand::of(Port{copies.at(graph_.functions[call.function].result)})};
  }

  std::string free_name(const std::string& caller, const std::string& local) const {
    const std::string first = Origin{.node = caller, .inner = local}.path();
    std::string name = first;
    for (int number = 2; graph_.find(name); ++number) name = cat(first, "#", number);
    return name;
  }

  Graph& graph_;
  std::vector<std::vector<NodeId>> members_;  ///< Empty for a function that stays.
  std::map<NodeId, std::string> callers_;     ///< For each copy, the model's node that led to it.
};

}  // namespace

Graph with_calls_inlined(Graph graph) {
  Inliner(graph).run();
  return graph;
}

}  // namespace tsrun

#include "tools/show/formula.h"

#include <deque>
#include <limits>

#include "formats/native/spelling.h"
#include "frontend/analysis.h"

namespace tsrun {
namespace {

constexpr std::size_t longest_inlined = 72;

class Formula {
 public:
  Formula(Graph& graph, NodeId node)
      : graph_(graph), root_(node), spelling_(graph, find_needed_nodes(graph, {{node}})) {}

  std::string text(int depth) {
    if (is_given(root_)) return definition_of_given();
    measure(depth);
    std::vector<std::string> lines;
    std::map<int, std::string> locals;
    for (const NodeId id : in_order()) {
      if (!spelling_.has_entry(id) || is_given(id) || distances_[id] >= depth) continue;
      const std::string formula = expression(id);
      if (id != root_ && uses_[id] == 1 && can_inline(id) && formula.size() <= longest_inlined) {
        spelling_.drop_entry(id);
      } else if (graph_[id].function >= 0) {
        locals[graph_[id].function] += cat("\n    ", definition(id, formula));
      } else {
        lines.push_back(definition(id, formula));
      }
    }
    std::ranges::reverse(lines);
    for (const int function : functions_)
      lines.push_back(definition_of(function) + locals[function]);
    if (lines.size() > 1) lines[0] += "\nwhere";
    return join(lines, "\n  ") + "\n";
  }

 private:
  bool is_given(NodeId id) const {
    const Node& node = graph_[id];
    return node.as<Node::Input>() != nullptr || node.as<Node::Parameter>() != nullptr ||
           node.as<Node::Variable>() != nullptr || node.as<Node::Own>() != nullptr ||
           holds_tensor(node) || (node.role == Node::Role::Constant && id != root_);
  }

  bool can_inline(NodeId id) const {
    return graph_[id].as<Node::Invalid>() == nullptr && !spelling_.names_its_results(id);
  }

  /// Finds how far each node is from the root, in named nodes, and how often it is used.
  void measure(int depth) {
    distances_[root_] = 0;
    std::set<NodeId> seen;
    for (std::deque<NodeId> queue = {root_}; !queue.empty();) {
      const NodeId id = queue.front();
      queue.pop_front();
      if (!seen.insert(id).second || is_given(id) || distances_[id] >= depth) continue;
      note_uses(id);
      for (const NodeId used : dependencies_of(graph_, id, Operands::Written)) {
        const bool is_step = graph_[used].role != Node::Role::Part && graph_[used].function < 0;
        const int distance = distances_[id] + (is_step ? 1 : 0);
        int& known = distances_.try_emplace(used, distance).first->second;
        known = std::min(known, distance);
        is_step ? queue.push_back(used) : queue.push_front(used);
        needs_[id].push_back(used);
      }
    }
  }

  void note_uses(NodeId id) {
    if (const auto* invoke = graph_[id].as<Node::Invoke>()) functions_.insert(invoke->function);
    for (const Operand* operand : operands_of(graph_[id], Operands::Written)) {
      for_each_part(*operand, [&](const Operand& part) {
        if (part.kind == Operand::Kind::Function) functions_.insert(part.function);
        if (part.kind != Operand::Kind::Port) return;
        // One of several results needs the name, and so does a use from within a function.
        const bool needs_name = part.port.result != Port::whole ||
                                graph_[part.port.node].function != graph_[id].function;
        uses_[part.port.node] += needs_name ? 2 : 1;
      });
    }
    // What must only run first stands in no expression.
    for (const NodeId first : nodes_in(Operand::list(graph_[id].after))) ++uses_[first];
  }

  /// Each after all that it needs.
  std::vector<NodeId> in_order() {
    std::vector<NodeId> order;
    std::set<NodeId> seen = {root_};
    for (std::vector<NodeId> stack = {root_}; !stack.empty();) {
      std::vector<NodeId>& needs = needs_[stack.back()];
      if (needs.empty()) {
        order.push_back(stack.back());
        stack.pop_back();
        continue;
      }
      if (seen.insert(needs.back()).second) stack.push_back(needs.back());
      needs.pop_back();
    }
    return order;
  }

  std::string expression(NodeId id) const {
    const auto* invalid = graph_[id].as<Node::Invalid>();
    if (invalid == nullptr) return spelling_.expression(id);
    const std::string list = spelling_.expression(Operand::list(invalid->arguments));
    return cat(invalid->op, "(", list.substr(1, list.size() - 2), ")");
  }

  std::string definition(NodeId id, const std::string& formula) const {
    return printable(cat(spelling_.expression(Operand::of(Port{id})), " = ", formula));
  }

  std::string definition_of(int function) const {
    return printable(
        cat(spelling_.function_name(function), "(", spelling_.parameters(function),
            ") = ", spelling_.expression(Operand::of(Port{graph_.functions[function].result}))));
  }

  std::string definition_of_given() const {
    const Node& node = graph_[root_];
    const auto* input = node.as<Node::Input>();
    const std::string what =
        input != nullptr ? "an input of " + input->type.text()
        : holds_tensor(node)
            ? cat("a constant of ", node.as<Node::Define>()->value.literal->tensor.type())
            : "a variable";
    return cat(printable(cat(node.name, " is ", what)), "\n");
  }

  const Graph& graph_;
  NodeId root_;
  Spelling spelling_;
  std::map<NodeId, int> distances_;
  std::map<NodeId, int> uses_;
  std::map<NodeId, std::vector<NodeId>> needs_;
  std::set<int> functions_;
};

}  // namespace

std::string formula_of(Graph graph, NodeId node, std::optional<int> depth) {
  return Formula(graph, node).text(depth.value_or(std::numeric_limits<int>::max()));
}

}  // namespace tsrun

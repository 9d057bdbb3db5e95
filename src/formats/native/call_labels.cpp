#include "formats/native/call_labels.h"

#include <map>
#include <set>

#include "grammar/declarations.h"

namespace tsrun {

std::vector<LabelledCall> owning_calls_in(Graph& graph, NodeId root,
                                          const std::vector<bool>& owning,
                                          const std::function<bool(NodeId)>& is_inside) {
  // Each node before its operands, and those from the last: that is the order, backwards.
  std::vector<LabelledCall> calls;
  for (std::vector<NodeId> stack = {root}; !stack.empty();) {
    Node& node = graph[stack.back()];
    stack.pop_back();
    std::vector<LabelledCall> own;
    std::vector<Operand> after = std::exchange(node.after, {});
    change_operands(node, [&](Operand& operand) {
      if (operand.kind == Operand::Kind::Port && is_inside(operand.port.node))
        stack.push_back(operand.port.node);
      if (operand.kind == Operand::Kind::Function)
        own.push_back({operand.function, &operand.label});
    });
    node.after = std::move(after);
    if (auto* invoke = std::get_if<Node::Invoke>(&node.body))
      own.push_back({invoke->function, &invoke->label});
    std::copy_if(own.rbegin(), own.rend(), std::back_inserter(calls),
                 [&](const LabelledCall& call) { return owning[call.function]; });
  }
  std::ranges::reverse(calls);
  return calls;
}

std::vector<std::string> usual_labels(std::string_view node,
                                      const std::vector<std::string>& functions) {
  const std::vector<std::string_view> results = grammar::parse_name_list(node);
  const std::string prefix = node.empty() ? "" : cat(results.empty() ? node : results[0], "/");
  std::vector<std::string> labels;
  std::set<std::string> taken;
  std::map<std::string, int> numbers;
  for (const std::string& function : functions) {
    std::string label = function;
    while (!taken.insert(label).second) label = cat(function, "_", ++numbers[function]);
    labels.push_back(prefix + label);
  }
  return labels;
}

}  // namespace tsrun

#include "tools/show/overview.h"

#include <set>
#include <utility>

#include "frontend/analysis.h"
#include "frontend/owned_variables.h"
#include "tools/show/open_calls.h"

namespace tsrun {
namespace {

using Kind = Overview::Kind;

class Surveyor {
 public:
  Surveyor(const Graph& graph, const std::vector<Port>& wanted)
      : graph_(graph),
        format_(graph.is_from_gem ? "tensor_stream" : graph.format),
        entry_of_(graph.size(), -1),
        last_visitor_(graph.size(), -1) {
    const std::vector<bool> is_needed =
        wanted.empty() ? std::vector(graph.size(), true) : find_needed_nodes(graph, wanted);
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (!is_needed[id] || graph[id].role == Node::Role::Part || graph[id].function >= 0) continue;

      nodes_.push_back(id);
    }
    for (const Variable& variable : graph.variables) variables_.insert(variable.name);
    for (const Port port : wanted) outputs_.insert(port.node);
    for (const std::string& name : wanted.empty() ? graph.outputs : std::vector<std::string>()) {
      if (const auto port = graph.find(name)) outputs_.insert(port->node);
    }
  }

  Overview run(const Assumptions& known, const HostEvaluator& evaluate,
               const std::vector<std::string>& opened) {
    facts_ = find_node_facts(graph_, nodes_, known, evaluate, !opened.empty());
    // A call may never reach some variables of its function.
    std::erase_if(nodes_, [&](NodeId id) {
      const NodeId owner = owner_of(graph_, id);
      return graph_.is_implied(id) && !has_type(id) &&
             (owner < 0 || has_type(entry_of(graph_, owner)));
    });
    for (int i = 0; const NodeId id : nodes_) entry_of_[id] = i++;
    Overview overview{.name = graph_.name,
                      .format = format_.empty() ? "tsrun" : format_,
                      .open_dimensions = facts_.open_dimensions};
    for (const NodeId id : nodes_) add_entry(id, overview);
    count_parameters(overview);
    for (auto& [name, op] : ops_) {
      op.name = name;
      if (format_.empty()) op.flops = facts_.flops_by_op[name];
      overview.ops.push_back(op);
    }
    std::ranges::stable_sort(overview.ops, std::greater<>(), [](const Overview::OpCount& op) {
      return std::pair(op.flops, op.count);
    });
    if (!opened.empty()) open_calls(graph_, facts_, opened, overview);
    return overview;
  }

 private:
  bool has_type(NodeId id) { return !facts_.nodes[graph_[id].name].type.empty(); }

  Kind kind_of(const Node& node) const {
    if (variables_.contains(node.name)) return Kind::Variable;
    if (const auto* input = node.as<Node::Input>()) {
      // Older ONNX files list their weights among the inputs.
      const bool is_weight = format_ == "ONNX" && input->fallback.kind != Operand::Kind::None;
      return is_weight ? Kind::Constant : Kind::Input;
    }
    const auto* define = node.as<Node::Define>();
    const bool is_literal = define != nullptr && node.foreign_op.empty() &&
                            (define->value.literal || (define->value.kind == Operand::Kind::List &&
                                                       nodes_in(define->value).empty()));
    return node.role == Node::Role::Constant || is_literal ? Kind::Constant : Kind::Op;
  }

  void add_entry(NodeId id, Overview& overview) {
    const Node& node = graph_[id];
    const NodeFacts::Facts& facts = facts_.nodes[node.name];
    Overview::Entry entry{.name = node.name,
                          .kind = kind_of(node),
                          .spelt_out_type = facts.spelt_out_type,
                          .device = node.device.spec,
                          .is_output = outputs_.contains(id)};
    if (!facts.type.empty()) entry.type = facts.type;
    if (const auto* input = node.as<Node::Input>(); input != nullptr && !facts.is_counted)
      entry.type = input->type.text();
    if (node.as<Node::Archive>() != nullptr) {
      entry.type = counted(std::ssize(node.owned), "tensor");
      entry.spelt_out_type.clear();
      look_inside(id, entry);
    }
    if (entry.kind == Kind::Op) {
      look_inside(id, entry);
      overview.flops += entry.flops;
      overview.uncounted += facts.is_counted ? 0 : 1;
    }
    overview.entries.push_back(std::move(entry));
  }

  /// Initial values are no parameters, and nor are the slots of an imported graph's optimizer. Only
  /// assignments use those.
  void count_parameters(Overview& overview) {
    const bool may_have_slots = !format_.empty() && !assignments_.empty();
    std::vector<int> stack;
    for (int i = 0; const Overview::Entry& entry : overview.entries) {
      const bool computes =
          entry.flops > 0 || (entry.kind == Kind::Op && !facts_.nodes[entry.name].is_counted);
      if (may_have_slots ? computes : entry.kind == Kind::Op || entry.is_output) stack.push_back(i);
      ++i;
    }
    for (std::vector<bool> is_seen(nodes_.size()); !stack.empty();) {
      const int number = stack.back();
      stack.pop_back();
      if (is_seen[number] || (may_have_slots && assignments_.contains(nodes_[number]))) continue;
      is_seen[number] = true;
      Overview::Entry& entry = overview.entries[number];
      stack.insert(stack.end(), entry.inputs.begin(), entry.inputs.end());
      const std::optional<TensorType>& type = facts_.nodes[entry.name].sized;
      if (!entry.is_weight() || !type) continue;
      if (entry.kind != Kind::Variable && (!is_float(type->dtype) || type->rank() == 0)) continue;
      overview.parameters += entry.parameters = type->count();
      overview.parameter_bytes += type->bytes();
    }
  }

  /// Goes through the parts of its expression and the functions that it calls, up to other entries.
  /// The results of one op share its parts, which count towards the first of them.
  void look_inside(NodeId owner, Overview::Entry& entry) {
    const std::string& foreign_op = graph_[owner].foreign_op;
    for (std::vector<std::pair<NodeId, bool>> stack = {{owner, true}}; !stack.empty();) {
      const NodeId id = representative(stack.back().first);
      const bool is_first = id == owner || last_visitor_[id] < 0 || graph_[id].function >= 0;
      const bool counts = stack.back().second && is_first;
      stack.pop_back();
      if (std::exchange(last_visitor_[id], owner) == owner) continue;
      if (id != owner && entry_of_[id] >= 0) {
        entry.inputs.push_back(entry_of_[id]);
        continue;
      }
      const auto* apply = graph_[id].as<Node::Apply>();
      if (apply != nullptr && apply->op->assigns) assignments_.insert(owner);
      const auto* invalid = graph_[id].as<Node::Invalid>();
      if (invalid != nullptr && !invalid->op.empty())
        ops_[foreign_op.empty() ? invalid->op : foreign_op].is_supported = false;
      if (graph_[id].function < 0)
        entry.flops += std::exchange(facts_.nodes[graph_[id].name].flops, 0);
      if (format_.empty()) note_op(graph_[id], counts, entry);
      const std::vector<NodeId> next = dependencies_of(graph_, id);
      for (auto one = next.rbegin(); one != next.rend(); ++one) stack.emplace_back(*one, counts);
    }
    if (format_.empty() || foreign_op.empty()) return;
    entry.ops = {foreign_op};
    ++ops_[foreign_op].count;
    ops_[foreign_op].flops += entry.flops;
  }

  void note_op(const Node& node, bool counts, Overview::Entry& entry) {
    std::string name;
    if (const auto* apply = node.as<Node::Apply>()) name = apply->op->name;
    if (const auto* invalid = node.as<Node::Invalid>()) name = invalid->op;
    if (counts && !name.empty()) ++ops_[name].count;
    if (const auto* invoke = node.as<Node::Invoke>())
      name = graph_.functions[invoke->function].name;
    if (!name.empty() && node.function < 0 && std::ranges::count(entry.ops, name) == 0)
      entry.ops.insert(entry.ops.begin(), name);
  }

  /// A part that stands for a variable stands for the node of that name.
  NodeId representative(NodeId id) const {
    const auto* variable = graph_[id].as<Node::Variable>();
    if (variable == nullptr || entry_of_[id] >= 0) return id;
    return graph_.find(graph_.variables[variable->index].name).value_or(Port{id}).node;
  }

  const Graph& graph_;
  std::string format_;  ///< Empty for tsrun's own.
  std::vector<NodeId> nodes_;
  NodeFacts facts_;
  std::vector<int> entry_of_;
  std::vector<NodeId> last_visitor_;
  std::set<std::string> variables_;
  std::set<NodeId> outputs_;
  std::set<NodeId> assignments_;
  std::map<std::string, Overview::OpCount> ops_;
};

}  // namespace

std::string Overview::Entry::what() const {
  constexpr std::array<std::string_view, 5> kinds = {"input", "constant", "variable", "result",
                                                     "argument"};
  return ops.empty() ? std::string(kinds[static_cast<int>(kind)]) : join_some(ops, 5);
}

Overview overview_of(const Graph& graph, const std::vector<Port>& wanted, const Assumptions& known,
                     const HostEvaluator& evaluate, const std::vector<std::string>& opened) {
  return Surveyor(graph, wanted).run(known, evaluate, opened);
}

std::string rounded_count(double count) {
  std::string_view units = " kMGTPE";
  for (; count >= 999.5 && units.size() > 1; units.remove_prefix(1)) count /= 1000;
  return cat(significant(count, 3), units[0] == ' ' ? "" : cat(" ", units[0]));
}

}  // namespace tsrun

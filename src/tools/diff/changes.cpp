#include "tools/diff/changes.h"

#include "formats/native/spelling.h"
#include "tools/diff/drift.h"

namespace tsrun {
namespace {

struct Entry {
  std::string name;
  std::string text;
  std::optional<Literal> weight;
};

/// The operand that gives a constant, a variable or an input its value. Null for other nodes.
const Operand* value_of(const Graph& graph, NodeId id) {
  if (const auto* define = graph[id].as<Node::Define>()) return &define->value;
  if (const auto* input = graph[id].as<Node::Input>()) return &input->fallback;
  const auto* variable = graph[id].as<Node::Variable>();
  if (variable == nullptr || graph.variables[variable->index].node != id) return nullptr;
  return &graph.variables[variable->index].initial;
}

Entry entry_for(const Graph& graph, const Spelling& spelling, NodeId id) {
  const Node& node = graph[id];
  Entry entry{node.function < 0
                  ? spelling.name(id)
                  : cat(spelling.function_name(home_of(graph, id)), "()/", spelling.name(id))};
  const Operand* value = value_of(graph, id);
  std::vector<std::string> parts;
  if (const auto* input = node.as<Node::Input>())
    parts.push_back("input " + spelling.type(input->type));
  if (node.as<Node::Variable>() != nullptr && value != nullptr) parts.emplace_back("variable");
  if (const auto* own = node.as<Node::Own>())
    parts.emplace_back(own->is_trainable ? "variable" : "untrained variable");
  if (value != nullptr && value->literal) {
    entry.weight = value->literal;
    parts.push_back(cat(TensorType{default_dtype(*entry.weight), entry.weight->tensor.shape()}));
  } else if (const auto* invalid = node.as<Node::Invalid>()) {
    parts.push_back(
        cat(invalid->op, "(", spelling.expression(Operand::list(invalid->arguments)), ")"));
  } else if (value == nullptr || value->kind != Operand::Kind::None) {
    parts.push_back(value != nullptr ? spelling.expression(*value) : spelling.expression(id));
  }
  if (!node.device.spec.empty()) parts.push_back("on " + node.device.spec);
  if (!node.after.empty())
    parts.push_back("after " + spelling.expression(Operand::list(node.after)));
  entry.text = join(parts, " ");
  return entry;
}

std::vector<Entry> entries_of(Graph graph) {
  const Spelling spelling(graph, std::vector<bool>(graph.size(), true));
  std::vector<Entry> entries;
  for (const NodeId id : spelling.entries_in_order()) {
    if (graph[id].as<Node::Parameter>() == nullptr)
      entries.push_back(entry_for(graph, spelling, id));
  }
  for (int i = 0; i < std::ssize(graph.functions); ++i) {
    const NodeId result = graph.functions[i].result;
    if (!spelling.is_kept(result) || graph.functions[i].is_initial) continue;
    entries.push_back(
        {spelling.function_name(i) + "()", cat("(", spelling.parameters(i), ") -> ",
                                               spelling.expression(Operand::of(Port{result})))});
  }
  return entries;
}

std::optional<Change> change_between(const Entry& before, const Entry& after) {
  Change change{Change::Kind::Changed, after.name, before.weight && after.weight, before.text,
                after.text};
  if (before.text != after.text) return change;
  if (!change.is_weight) return std::nullopt;
  const Drift drift = measure_change(*after.weight, *before.weight);
  if (!drift.differs()) return std::nullopt;
  change.detail = drift.count == 1 ? cat(drift.want, " -> ", drift.got)
                                   : cat(drift.unequal, " of ", drift.count, " values, by up to ",
                                         roughly(drift.largest));
  return change;
}

}  // namespace

std::vector<Change> find_changes(const Graph& before, const Graph& after) {
  const std::vector<Entry> old_entries = entries_of(before);
  std::map<std::string_view, const Entry*> unseen;
  for (const Entry& entry : old_entries) unseen[entry.name] = &entry;
  std::vector<Change> changes;
  if (before.seed != after.seed)
    changes.push_back({Change::Kind::Changed, "(seed)", false, cat(before.seed), cat(after.seed)});
  if (!std::ranges::is_permutation(before.outputs, after.outputs)) {
    changes.push_back({Change::Kind::Changed, "(outputs)", false,
                       cat("[", join(before.outputs), "]"), cat("[", join(after.outputs), "]")});
  }
  for (const Entry& entry : entries_of(after)) {
    const auto old = unseen.extract(entry.name);
    if (!old) {
      changes.push_back(
          {Change::Kind::Added, entry.name, entry.weight.has_value(), "", entry.text});
    } else if (std::optional<Change> change = change_between(*old.mapped(), entry)) {
      changes.push_back(std::move(*change));
    }
  }
  for (const Entry& entry : old_entries) {
    if (unseen.contains(entry.name))
      changes.push_back({Change::Kind::Removed, entry.name, entry.weight.has_value(), entry.text});
  }
  return changes;
}

}  // namespace tsrun

#include "tools/test/row_reductions.h"

#include "frontend/analysis.h"

namespace tsrun {
namespace {

using Kind = Metric::Kind;

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

/// Not a sum, which is also how people add up the few results of one row.
bool reduces_rows(const Node::Apply& apply) {
  if (!is_one_of(apply.op->name, {"reduce_mean", "reduce_max", "reduce_min", "reduce_std",
                                  "reduce_variance", "median", "quantile"}))
    return false;
  const std::vector<Param>& params = apply.op->params;
  const Operand& axis =
      apply.arguments.at(std::ranges::find(params, "axis", &Param::name) - params.begin());
  return axis.kind == Operand::Kind::None ||
         (axis.literal && axis.literal->tensor.count() == 1 &&
          is_integer(axis.literal->tensor.dtype()) && axis.literal->tensor.number_at(0) == 0);
}

/// Whether the metric's own way of gathering the rows may be moved from its result to its operands.
bool commutes(const Node& node, Kind kind, const std::vector<bool>& varies) {
  const auto* apply = node.as<Node::Apply>();
  if (apply == nullptr) return node.as<Node::Define>() != nullptr;
  const std::string_view op = apply->op->name;
  if (kind == Kind::Max || kind == Kind::Min)
    return op == (kind == Kind::Max ? "reduce_max" : "reduce_min");
  const auto is_fixed = [&](std::size_t index) {
    return std::ranges::none_of(nodes_in(apply->arguments[index]),
                                [&](NodeId id) { return varies[id]; });
  };
  return kind == Kind::Mean &&
         (is_one_of(op, {"reduce_mean", "add", "subtract", "negative", "cast", "identity"}) ||
          (op == "multiply" && (is_fixed(0) || is_fixed(1))) || (op == "divide" && is_fixed(1)));
}

}  // namespace

std::vector<NodeId> find_row_reductions(const Graph& graph, NodeId metric, Kind kind) {
  const std::vector<bool> varies = find_dependents(graph, graph.inputs());
  std::vector<NodeId> found;
  std::set<std::pair<NodeId, bool>> seen;
  for (std::vector<std::pair<NodeId, bool>> stack = {{metric, true}}; !stack.empty();) {
    const auto [id, is_outermost] = stack.back();
    stack.pop_back();
    if (!varies[id] || graph[id].function >= 0 || !seen.emplace(id, is_outermost).second) continue;
    const bool is_harmless = is_outermost && commutes(graph[id], kind, varies);
    const auto* apply = graph[id].as<Node::Apply>();
    if (!is_harmless && apply != nullptr && reduces_rows(*apply)) found.push_back(id);
    // What another program has written means one sample.
    if (graph[id].foreign_op.empty()) {
      for (const NodeId next : dependencies_of(graph, id, Operands::Eager))
        stack.emplace_back(next, is_harmless);
    }
  }
  std::erase_if(found, [&](NodeId id) { return !graph[id].foreign_op.empty(); });
  return found;
}

Error reduces_one_number(const Node& reduction, const Metric& metric) {
  return Error("the metric '", metric.name,
               "' is computed for each row alone, so this would reduce just one number")
      .at(reduction.span)
      .hint("for an RMSE, write the metric `mse: square(a - b)`, and assert `sqrt(mse) <= BOUND`")
      .hint("for the largest value in all rows, write the metric as {max: EXPRESSION}");
}

}  // namespace tsrun

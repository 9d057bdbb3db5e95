#include "tools/train/metrics.h"

#include "frontend/analysis.h"
#include "frontend/check.h"

namespace tsrun {
namespace {

/// The nodes that come after an assignment which is no part of the loss. Those that are, such as
/// the update of running statistics, belong to the forward pass.
std::vector<bool> find_nodes_after_update(const Graph& graph,
                                          const std::optional<std::string>& loss) {
  std::vector<Port> forward;
  if (loss) forward.push_back(port_of_fetch(graph, {*loss}));
  const std::vector<bool> is_forward = find_needed_nodes(graph, forward);
  std::vector<NodeId> updates;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto* apply = graph[id].as<Node::Apply>();
    if (apply != nullptr && apply->op->assigns && !is_forward[id]) updates.push_back(id);
  }
  return find_dependents(graph, updates);
}

std::vector<Fetch> after_loss(const std::optional<std::string>& loss,
                              const std::vector<std::string>& names) {
  std::vector<Fetch> metrics;
  if (loss) metrics.push_back({*loss});
  for (const std::string& name : names) {
    if (std::ranges::count(metrics, name, &Fetch::name) == 0) metrics.push_back({name});
  }
  return metrics;
}

/// For a type that depends on the values of feeds or variables.
std::optional<ValueType> type_in_run(Session& session, const std::vector<Feed>& feeds,
                                     const std::string& name) {
  try {
    const Program& program = session.prepare(feeds, {{name, {}, true}}).program();
    if (program.outputs.size() != 1) return std::nullopt;
    return program[program.outputs[0]].type;
  } catch (const Error&) {
    return std::nullopt;  // An output may need an input that training does not feed.
  }
}

}  // namespace

std::vector<Fetch> named_metrics(const Graph& graph, const std::optional<std::string>& loss,
                                 const std::vector<std::string>& names, bool is_evaluated) {
  const std::vector<bool> updates = find_nodes_after_update(graph, loss);
  for (const std::string& name : names) {
    if (!is_evaluated || !updates[port_of_fetch(graph, {name}).node]) continue;
    throw Error("the metric '", name,
                "' changes a variable, so it would train on the held-out data");
  }
  return after_loss(loss, names);
}

std::vector<Fetch> default_metrics(const Graph& graph, const std::optional<std::string>& loss,
                                   Session& session, const std::vector<Feed>& feeds,
                                   Context& context) {
  const std::vector<bool> updates = find_nodes_after_update(graph, loss);
  const std::vector<FeedType> types = session.types_of(feeds);
  std::vector<std::string> names;
  for (const std::string& name : graph.outputs) {
    const Port port = port_of_fetch(graph, {name});
    if (name == loss || updates[port.node]) continue;
    std::optional<ValueType> type = infer_type(graph, types, port, host_evaluator(context));
    if (!type) type = type_in_run(session, feeds, name);
    if (type && type->rank() == 0 && type->dtype != DType::String) names.push_back(name);
  }
  return after_loss(loss, names);
}

}  // namespace tsrun

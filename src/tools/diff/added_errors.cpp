#include "tools/diff/added_errors.h"

#include <cmath>

#include "frontend/analysis.h"
#include "frontend/inlining.h"
#include "tools/diff/order.h"
#include "tools/diff/pairing.h"

namespace tsrun {
namespace {

using Names = std::vector<std::string>;

/// What is equal counts for nothing if it is huge, as a mask is.
double relative_distance(const Tensor& got, const Tensor& want) {
  constexpr double huge = 1e4;
  double distance = 0;
  double length = 0;
  for (std::int64_t i = 0, count = got.count(); i < count; ++i) {
    const double a = got.number_at(i);
    const double b = want.number_at(i);
    if ((a == b && std::abs(b) >= huge) || (std::isnan(a) && std::isnan(b))) continue;
    if (!std::isfinite(a) || !std::isfinite(b)) return HUGE_VAL;
    distance += (a - b) * (a - b);
    length += b * b;
  }
  return distance == 0 ? 0 : std::sqrt(distance / std::max(length, distance / huge));
}

/// The named node that is the first operand of `id`, if that applies the op. Otherwise -1.
NodeId operand_of(const Graph& graph, NodeId id, std::string_view op) {
  bool applies = false;
  for (NodeId at = id; at >= 0;) {
    if (at != id && graph[at].role != Node::Role::Part) return applies ? at : -1;
    const auto* apply = graph[at].as<Node::Apply>();
    if (apply == nullptr || apply->arguments.empty()) break;
    applies = applies || apply->op->name == op;
    at = apply->arguments[0].port.node;
  }
  return -1;
}

/// The candidate's values that depend on its inputs, each with the reference's name for it. What is
/// quantised counts only once it is dequantised, since the clipping may stand for a relu.
std::vector<std::pair<std::string, std::string>> pair_values(const Side& reference,
                                                             const Side& candidate) {
  const Graph& graph = candidate.graph;
  const Names theirs = values_in_order(reference, Operands::Eager);
  const std::set<std::string> known(theirs.begin(), theirs.end());
  const std::vector<bool> varies = find_dependents(graph, graph.inputs());
  const std::vector<bool> assigns = find_assigning_nodes(graph);
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const std::string& name : values_in_order(candidate, Operands::Eager)) {
    const NodeId id = graph.find(name)->node;
    if (!varies[id] || assigns[id] || graph[id].as<Node::Input>() != nullptr) continue;
    const NodeId source = operand_of(graph, operand_of(graph, id, "dequantize"), "quantize");
    const std::string& other = known.contains(name) || source < 0 ? name : graph[source].name;
    if (!known.contains(other)) continue;
    std::erase(pairs, std::pair(other, other));
    pairs.emplace_back(name, other);
  }
  return pairs;
}

Side with_graph(const Side& side, const Graph& graph) {
  return {side.label, graph, side.context, side.options, side.feeds, side.run_first, side.fetches};
}

/// Each of the nodes, with all that use one of them reading its `truths` instead.
TensorsByName values_apart(const Side& side, const TensorsByName& truths) {
  Graph graph = side.graph;
  Side cut = with_graph(side, graph);
  std::map<Port, Port> stand_ins;
  Names names;
  for (const auto& [name, tensor] : truths) {
    const Port port = *graph.find(names.emplace_back(name));
    const Feed& feed = cut.feeds.emplace_back(Feed{name + " of the reference", {tensor}});
    stand_ins[{port.node, std::max(port.result, 0)}] = {
        graph.add({Node::Input{{tensor.dtype()}}, feed.name})};
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    change_operands(graph[id], [&](Operand& operand) {
      const auto found = stand_ins.find({operand.port.node, std::max(operand.port.result, 0)});
      if (found != stand_ins.end()) operand.port = found->second;
    });
  }
  return cut.values_of(names);
}

void add_row(const Side& reference, const Side& candidate, std::vector<AddedError>& errors,
             double weight) {
  const auto pairs = pair_values(reference, candidate);
  Names ours;
  Names theirs;
  for (const auto& [name, other] : pairs) {
    ours.push_back(name);
    theirs.push_back(other);
  }
  if (pairs.empty()) return;
  const TensorsByName wanted = reference.values_of(theirs);
  const TensorsByName got = candidate.values_of(ours);
  TensorsByName truths;
  for (const auto& [name, other] : pairs) {
    const Tensor& want = wanted.at(other);
    const Tensor& own = got.at(name);
    if (is_float(want.dtype()) && is_float(own.dtype()) && want.shape() == own.shape())
      truths[name] = convert(want, own.dtype());
  }
  const TensorsByName apart = values_apart(candidate, truths);
  for (std::set<std::string> seen; const auto& [name, other] : pairs) {
    if (!truths.contains(name) || !seen.insert(other).second) continue;
    auto error = std::ranges::find(errors, other, &AddedError::node);
    if (error == errors.end()) error = errors.insert(error, {other});
    error->added += weight * relative_distance(apart.at(name), wanted.at(other));
    error->total += weight * relative_distance(got.at(name), wanted.at(other));
  }
}

}  // namespace

std::vector<AddedError> find_added_errors(const Side& reference, const Side& candidate,
                                          const std::vector<std::vector<Feed>>& rows) {
  const std::array graphs = {with_calls_inlined(reference.graph),
                             with_calls_inlined(candidate.graph)};
  Side theirs = with_graph(reference, graphs[0]);
  Side ours = with_graph(candidate, graphs[1]);
  std::vector<AddedError> errors;
  for (const std::vector<Feed>& row : rows) {
    theirs.feeds = reference.feeds;
    ours.feeds = candidate.feeds;
    std::ranges::copy(row, std::back_inserter(theirs.feeds));
    std::ranges::copy(translate_feeds(row, theirs.graph, ours.graph),
                      std::back_inserter(ours.feeds));
    add_row(theirs, ours, errors, 1 / static_cast<double>(rows.size()));
  }
  return errors;
}

}  // namespace tsrun

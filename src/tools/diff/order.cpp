#include "tools/diff/order.h"

#include "frontend/analysis.h"

namespace tsrun {
namespace {

/// The results that are fetched, or that a needed node reads, by their numbers.
std::map<NodeId, std::set<int>> numbered_results(const Graph& graph, std::vector<Port> ports,
                                                 const std::vector<bool>& is_needed) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!is_needed[id]) continue;
    for (const Operand* operand : operands_of(graph[id])) {
      for_each_part(*operand, [&](const Operand& part) {
        if (part.kind == Operand::Kind::Port) ports.push_back(part.port);
      });
    }
  }
  std::map<NodeId, std::set<int>> results;
  for (const Port port : ports) {
    if (port.result != Port::whole) results[port.node].insert(port.result);
  }
  return results;
}

std::vector<Origin> whole_origins(const Side& side) {
  std::vector<Origin> origins;
  const auto collect = [&](const Plan& plan) { origins = plan.program().origins; };
  side.start(collect)->prepare(side.feeds, side.fetches);
  std::erase_if(origins, [&](const Origin& origin) {
    return !origin.is_whole || !side.graph.find(origin.node);
  });
  return origins;
}

}  // namespace

std::vector<std::string> values_in_order(const Side& side, Operands which) {
  const Graph& graph = side.graph;
  std::vector<Port> outputs;
  outputs.reserve(side.fetches.size());
  for (const Fetch& fetch : side.fetches) outputs.push_back(port_of_fetch(graph, fetch));
  std::vector<bool> is_open = find_needed_nodes(graph, outputs, which);
  std::map<NodeId, std::set<int>> results = numbered_results(graph, outputs, is_open);
  const std::vector<Origin> origins = whole_origins(side);
  for (const Origin& origin : origins) {
    if (origin.result >= 0) results.erase(graph.find(origin.node)->node);
  }
  std::vector<std::string> names;
  for (const Origin& origin : origins) {
    const NodeId id = graph.find(origin.node)->node;
    if (!is_open[id] || (origin.result < 0 && !results.contains(id))) continue;
    is_open[id] = false;
    if (origin.result >= 0) names.push_back(origin.node);
    for (const int result : results[id]) names.push_back(cat(origin.node, ":", result));
  }
  return names;
}

}  // namespace tsrun

#include "frontend/cycles.h"

#include "frontend/owned_variables.h"

namespace tsrun {
namespace {

struct Visit {
  NodeId node;
  std::vector<NodeId> remaining;
};

/// A call makes the variables that it owns, so whatever else names one comes after the call.
std::vector<NodeId> predecessors_of(const Graph& graph, NodeId id) {
  std::vector<NodeId> found = dependencies_of(graph, id, Operands::Written);
  for (const Operand& owned : graph[id].owned) {
    if (!graph.is_implied(owned.port.node)) found.push_back(owned.port.node);
  }
  if (const NodeId owner = owner_of(graph, id); owner >= 0) found.push_back(owner);
  return found;
}

/// `path` leads from a node round to the last one before it.
Error describe_cycle(const Graph& graph, std::span<const Visit> path) {
  const auto label = [&](const Node& node) {
    return node.function < 0 ? node.name : graph.functions[node.function].name + "()";
  };
  const Node& first = graph[path.front().node];
  const auto in_first_function = [&](const Visit& v) {
    return graph[v.node].function == first.function;
  };
  const auto is_call = [&](const Visit& visit) {
    return first.function >= 0 && std::ranges::count(dependencies_of(graph, visit.node),
                                                     graph.functions[first.function].result) > 0;
  };
  const bool recurses = std::ranges::any_of(path, is_call);
  const bool is_local = !recurses && std::ranges::all_of(path, in_first_function);

  std::vector<std::string> names;
  for (const Visit& visit : path) {
    const std::string name = is_local ? graph[visit.node].name : label(graph[visit.node]);
    if (names.empty() || names.back() != name) names.push_back(name);
  }
  if (names.size() == 1 || names.back() != names.front()) names.push_back(names.front());
  constexpr std::size_t longest_shown = 20;
  if (names.size() > longest_shown) {
    const std::string gap = cat("(", names.size() - longest_shown, " more)");
    names.insert(names.erase(names.begin() + longest_shown / 2, names.end() - longest_shown / 2),
                 gap);
  }
  return Error("cycle: ", join(names, " -> "))
      .at(first.span)
      .hint(recurses ? "a function may not call itself"
                     : "each of these needs the value of the next");
}

}  // namespace

void break_cycles(Graph& graph, std::vector<Error>& problems) {
  constexpr int unseen = -1;
  constexpr int finished = -2;
  std::vector<int> place_on_path(graph.size(), unseen);
  std::vector<Visit> path;
  const auto enter = [&](NodeId node) {
    place_on_path[node] = static_cast<int>(path.size());
    path.push_back({node, predecessors_of(graph, node)});
  };

  for (NodeId start = 0; start < graph.size(); ++start) {
    if (place_on_path[start] == unseen) enter(start);
    while (!path.empty()) {
      Visit& visit = path.back();
      if (visit.remaining.empty()) {
        place_on_path[visit.node] = finished;
        path.pop_back();
        continue;
      }
      const NodeId next = visit.remaining.back();
      visit.remaining.pop_back();
      if (place_on_path[next] == unseen) {
        enter(next);
      } else if (place_on_path[next] != finished) {
        problems.push_back(describe_cycle(graph, std::span(path).subspan(place_on_path[next])));
        graph[visit.node].body = Node::Invalid{};
        graph[visit.node].after.clear();
        graph[visit.node].owned.clear();
        visit.remaining.clear();
      }
    }
  }
}

}  // namespace tsrun

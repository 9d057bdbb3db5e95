#include "frontend/owned_variables.h"

#include <set>

#include "core/abort.h"
#include "frontend/size_limits.h"

namespace tsrun {
namespace {

/// Of variables, calls that own some, and trips of those.
constexpr std::int64_t most_names = 200'000;

/// Calls `visit` with the function and the label of each call that a node makes.
template <class Visit>
void for_each_call(const Node& node, const Visit& visit) {
  if (const auto* invoke = node.as<Node::Invoke>()) visit(invoke->function, invoke->label);
  for (const Operand* operand : operands_of(node, Operands::Written)) {
    for_each_part(*operand, [&](const Operand& part) {
      if (part.kind == Operand::Kind::Function) visit(part.function, part.label);
    });
  }
}

bool has_label(const Node& node) {
  bool found = false;
  for_each_call(node, [&](int /*function*/, const std::string& label) { found |= !label.empty(); });
  return found;
}

/// The variables of functions and the nodes with labelled calls, in the order in which people read
/// them: entry by entry with what a function returns last, and each from the inside out.
std::vector<NodeId> owners_in_order(const Graph& graph) {
  std::map<std::pair<int, std::string_view>, NodeId> entries;
  std::vector<std::tuple<NodeId, int, NodeId>> places;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const bool is_result = node.function >= 0 && graph.functions[node.function].result == id;
    const NodeId entry =
        entries.try_emplace({node.function, node.name}, is_result ? graph.size() : id)
            .first->second;
    if (node.as<Node::Own>() != nullptr || has_label(node))
      places.emplace_back(entry, node.part, id);
  }
  std::ranges::sort(places);
  std::vector<NodeId> owners(places.size());
  std::ranges::transform(places, owners.begin(),
                         [](const auto& place) { return std::get<2>(place); });
  return owners;
}

/// Follows the labelled calls, whether or not a run would make them.
class Census {
 public:
  Census(Graph& graph, const HostEvaluator& evaluate)
      : graph_(graph),
        builder_(true, without_feeds(evaluate), LateSizes::Unknown),
        lowering_(graph, {}, builder_),
        members_(graph.functions.size()) {
    for (const NodeId id : owners_in_order(graph)) {
      if (graph[id].function >= 0) members_[graph[id].function].push_back(id);
    }
  }

  void declare_for(NodeId owner) {
    calls_.clear();
    found_.clear();
    follow(owner, {});
    std::set<NodeId> owned;
    for (const auto& [name, own] : found_) owned.insert(declare(name, own, owner));
    for (const NodeId id : owned) graph_[owner].owned.push_back(Operand::of(Port{id}));
  }

 private:
  struct Scope {
    std::string name;
    std::string
        way;  ///< The calls since the last label from the root. Only one may lead to a name.
  };

  void follow(NodeId id, const Scope& outer) {
    for_each_call(graph_[id], [&](int function, const std::string& label) {
      if (label.empty()) return;
      const std::string way = label.starts_with('/') ? label : cat(outer.way, "\n", id, " ", label);
      const auto* apply = graph_[id].as<Node::Apply>();
      if (apply == nullptr || apply->op->name != "chain")
        return enter({id, function}, {scope_of(outer.name, label), way});
      for (std::int64_t trip = 0, trips = trips_of(id); trip < trips; ++trip)
        enter({id, function, trip}, {scope_of(outer.name, label, trip), cat(way, "\n", trip)});
    });
  }

  void enter(const Lowering::Step& call, const Scope& scope) {
    calls_.push_back(call);
    for (const NodeId id : members_[call.function]) {
      if (++names_ > most_names) {
        throw Abort(Abort::Cause::Size,
                    Error("the functions come to more than ", most_names,
                          " variables and calls with variables, which is the limit")
                        .at(graph_[calls_[0].node].span));
      }
      graph_[id].as<Node::Own>() != nullptr ? note(id, scope) : follow(id, scope);
    }
    calls_.pop_back();
  }

  void note(NodeId own, const Scope& scope) {
    const std::string name = scope_of(scope.name, graph_[own].name);
    const std::string way = cat(scope.way, "\n", graph_[own].name);
    if (ways_.try_emplace(name, way).first->second != way) {
      throw Error("two different variables would both be named '", name, "'")
          .at(graph_[calls_[0].node].span)
          .hint("rename a node or a function on the way to one of them");
    }
    found_.emplace_back(name, own);
  }

  std::int64_t trips_of(NodeId chain) {
    if (const std::optional<std::int64_t> trips = lowering_.trips_of(calls_, chain)) return *trips;
    throw Error(
        "each trip of this chain has variables, so 'times' must be one integer that the model "
        "itself fixes")
        .at(graph_[chain].span)
        .hint("it may come from constants and parameters, but not from inputs or their shapes");
  }

  NodeId declare(const std::string& name, NodeId own, NodeId owner) {
    const std::optional<Port> known = graph_.find(name);
    if (const Node* other = known ? &graph_[known->node] : nullptr;
        other != nullptr && other->role != Node::Role::Constant &&
        other->as<Node::Variable>() == nullptr) {
      throw Error("this call has a variable '", name, "', but another node has that name")
          .at(graph_[owner].span)
          .note("it is defined here", other->span)
          .hint("only a variable or a constant can take the place of a call's variable");
    }
    const NodeId id = known ? known->node : graph_.add_implied(name, {});
    if (!graph_.is_implied(id) || owner_of(graph_, id) >= 0) return id;
    Variable& variable = graph_.variables[graph_[id].as<Node::Variable>()->index];
    variable.owner = owner;
    variable.is_trainable = graph_[own].as<Node::Own>()->is_trainable;
    graph_[id].device = graph_[own].device.spec.empty() ? graph_[owner].device : graph_[own].device;
    graph_[id].span = graph_[graph_.is_from_library(graph_[own]) ? owner : own].span;
    return id;
  }

  Graph& graph_;
  Builder builder_;
  Lowering lowering_;
  std::vector<std::vector<NodeId>>
      members_;  ///< Of each function: its variables and labelled calls.
  std::vector<Lowering::Step> calls_;
  std::vector<std::pair<std::string, NodeId>> found_;
  std::map<std::string, std::string> ways_;
  std::int64_t names_ = 0;
};

}  // namespace

std::vector<bool> find_owning_functions(const Graph& graph, const std::vector<bool>& kept) {
  std::vector<int> stack;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (kept[id] && graph[id].as<Node::Own>() != nullptr) stack.push_back(graph[id].function);
  }
  std::vector<std::vector<int>> callers(graph.functions.size());
  for (NodeId id = 0; !stack.empty() && id < graph.size(); ++id) {
    if (!kept[id] || graph[id].function < 0) continue;
    for_each_call(graph[id], [&](int function, const std::string& /*label*/) {
      callers[function].push_back(graph[id].function);
    });
  }
  std::vector<bool> owns(graph.functions.size());
  while (!stack.empty()) {
    const int function = stack.back();
    stack.pop_back();
    if (!owns[function])
      stack.insert(stack.end(), callers[function].begin(), callers[function].end());
    owns[function] = true;
  }
  return owns;
}

void declare_owned_variables(Graph& graph, const HostEvaluator& evaluate,
                             std::vector<Error>& problems) {
  check_calls(graph);
  Census census(graph, evaluate);
  for (const NodeId id : owners_in_order(graph)) {
    if (graph[id].function >= 0 || !graph[id].owned.empty()) continue;
    try {
      census.declare_for(id);
    } catch (const Error& error) {
      problems.push_back(error);
      graph[id].body = Node::Invalid{};
    }
  }
}

NodeId owner_of(const Graph& graph, NodeId id) {
  return graph.is_implied(id) ? graph.variables[graph[id].as<Node::Variable>()->index].owner : -1;
}

NodeId entry_of(const Graph& graph, NodeId part) {
  const std::string& name = graph[part].name;
  return graph.find(name)
      .value_or(graph.find(name.substr(0, name.find(','))).value_or(Port{part}))
      .node;
}

std::string scope_of(const std::string& outer, const std::string& label,
                     std::optional<std::int64_t> trip) {
  const std::string scope = label.starts_with('/') ? label.substr(1)
                            : outer.empty()        ? label
                                                   : cat(outer, "/", label);
  return trip ? cat(scope, "/", *trip) : scope;
}

}  // namespace tsrun

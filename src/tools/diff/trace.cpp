#include "tools/diff/trace.h"

#include "frontend/analysis.h"
#include "tools/diff/order.h"
#include "tools/diff/stored_nodes.h"

namespace tsrun {
namespace {

using Names = std::vector<std::string>;

/// A constant that is written out, or a variable.
bool is_weight(const Node& node) {
  const auto* define = node.as<Node::Define>();
  return node.as<Node::Variable>() != nullptr ||
         (define != nullptr && define->value.literal && node.role != Node::Role::Part);
}

bool takes_gradient(const Node& node) {
  const auto* apply = node.as<Node::Apply>();
  return apply != nullptr &&
         std::ranges::count(apply->op->params, Param::Kind::Sources, &Param::kind) > 0;
}

/// The literal of a constant that is written out. Null for any other node.
const Literal* literal_of(const Node& node) {
  const auto* define = node.as<Node::Define>();
  return define != nullptr && define->value.literal ? &*define->value.literal : nullptr;
}

/// Halfway to what a drift within the tolerance comes to, so that it fails.
Tolerance tolerance_that_shows(const Drift& drift) {
  const double factor = drift.differs() ? 1 : drift.excess / 2;
  return {drift.tolerance.rtol * factor, drift.tolerance.atol * factor};
}

class Tracer {
 public:
  Tracer(const Side& reference, const Side& candidate, const Limits& limits, Operands which)
      : reference_(reference),
        candidate_(candidate),
        graph_(candidate.graph),
        limits_(limits),
        which_(which),
        order_(values_in_order(candidate, which)),
        assigns_(find_assigning_nodes(graph_)) {
    for (const std::string& name : order_) values_of_node_[node_of(name)].push_back(name);
  }

  std::optional<Divergence> run(const std::vector<NamedTensor>& outputs) {
    Names shared = values_in_order(reference_, which_);
    std::erase_if(shared, [&](const std::string& name) { return !graph_.find(name); });
    truth_ = reference_.values_of(shared);
    for (const auto& [name, tensor] : outputs) {
      truth_[name] = tensor;
      outputs_.insert(name);
    }
    check_kernels();
    return first_divergence(outputs);
  }

 private:
  /// What lies between a node and the nearest ones before it that can be fed.
  struct Group {
    std::set<NodeId> members;
    TensorsByName frontier;
  };

  NodeId node_of(const std::string& name) const { return graph_.find(name)->node; }

  void check_kernels() {
    std::multimap<ValueId, StoredNode> by_storage;
    const auto set_probe = [&](Plan& plan) {
      by_storage = find_stored_nodes(plan.program());
      std::erase_if(by_storage,
                    [&](const auto& entry) { return !truth_.contains(entry.second.name); });
      plan.set_probe({[&](ValueId value) { return by_storage.contains(value); },
                      [&](ValueId value, const Tensor& stored) {
                        std::optional<Tensor> replacement;
                        for (auto [entry, end] = by_storage.equal_range(value); entry != end;
                             ++entry) {
                          const StoredNode& node = entry->second;
                          kernels_[node.name] = check(node.name, node.from_stored(stored));
                          if (kernels_[node.name].mismatch.empty() && !replacement)
                            replacement = node.to_stored(in_candidates_dtype(node.name));
                        }
                        return replacement;
                      }});
    };
    // Some outputs come from no kernel, or are one of the several results of a node.
    for (const auto& [name, tensor] : candidate_.results(set_probe)) {
      if (!kernels_.contains(name) && outputs_.contains(name)) kernels_[name] = check(name, tensor);
    }
  }

  Drift check(const std::string& name, const Tensor& got) {
    Drift drift = measure_drift(got, truth_.at(name), limits_);
    if (drift.mismatch.empty()) dtypes_[name] = got.dtype();
    return drift;
  }

  Tensor in_candidates_dtype(const std::string& name) const {
    return convert(truth_.at(name), dtypes_.at(name));
  }

  std::optional<Divergence> first_divergence(const std::vector<NamedTensor>& outputs) {
    Names names = order_;
    const std::set<std::string> ordered(order_.begin(), order_.end());
    for (const NamedTensor& output : outputs) {
      if (!ordered.contains(output.name)) names.push_back(output.name);
    }
    std::erase_if(names, [&](const std::string& name) { return !kernels_.contains(name); });
    const auto excess = [&](const std::string& name) { return kernels_.at(name).excess; };
    const auto worst = std::ranges::max_element(names, {}, excess);
    if (worst == names.end() || excess(*worst) == 0) return std::nullopt;
    if (excess(*worst) <= 1) return narrow_down(*worst);

    // A kernel may only magnify what its own nodes add, and a later one be wrong outright.
    constexpr std::int64_t most_tried = 8;
    std::erase_if(names, [&](const std::string& name) { return excess(name) <= 1; });
    std::optional<Divergence> gradual;
    for (std::int64_t i = 0; i < std::min(std::ssize(names), most_tried); ++i) {
      Divergence found = narrow_down(names[i]);
      found.others = found.is_gradual ? 0 : std::ssize(names) - i - 1;
      if (!found.is_gradual) return found;
      if (!gradual) gradual = std::move(found);
    }
    return gradual;
  }

  /// The values to feed in place of a node; none if that would change more than they do. A feed
  /// would also skip the assignments before it.
  Names stand_ins(NodeId id, const std::function<bool(const std::string&)>& is_known) const {
    const auto values = values_of_node_.find(id);
    const bool can_feed = values != values_of_node_.end() && !is_weight(graph_[id]) &&
                          !assigns_[id] &&
                          std::ranges::all_of(values->second, [&](const std::string& name) {
                            return is_known(name) && dtypes_.contains(name);
                          });
    return can_feed ? values->second : Names();
  }

  /// A gradient does not pass through a feed, so nothing before one is cut off.
  Group group_of(const std::string& name,
                 const std::function<bool(const std::string&)>& is_known) const {
    const NodeId last = node_of(name);
    Group group;
    for (std::vector<NodeId> stack = {last}; !stack.empty();) {
      const NodeId id = stack.back();
      stack.pop_back();
      if (const Names fed = id == last ? Names() : stand_ins(id, is_known); !fed.empty()) {
        for (const std::string& value : fed) group.frontier[value] = in_candidates_dtype(value);
      } else if (group.members.insert(id).second && graph_[id].as<Node::Variable>() == nullptr) {
        for (const NodeId next : dependencies_of(graph_, id)) stack.push_back(next);
      }
    }
    if (std::ranges::any_of(group.members, [&](NodeId id) { return takes_gradient(graph_[id]); }))
      group.frontier.clear();
    return group;
  }

  /// The values of those of its members that compute something, in order.
  Names steps_of(const Group& group) const {
    Names names = order_;
    std::erase_if(names, [&](const std::string& name) {
      const NodeId id = node_of(name);
      return !group.members.contains(id) || is_weight(graph_[id]) ||
             graph_[id].as<Node::Input>() != nullptr;
    });
    return names;
  }

  /// Finds the node at fault among those of the kernel that gives `last`.
  Divergence narrow_down(const std::string& last) {
    const Group kernel =
        group_of(last, [&](const std::string& name) { return kernels_.contains(name); });
    Names steps = steps_of(kernel);
    std::erase_if(steps,
                  [&](const std::string& name) { return !truth_.contains(name) || name == last; });
    steps.push_back(last);

    const TensorsByName apart = candidate_.values_of(steps, kernel.frontier);
    std::erase_if(steps, [&](const std::string& name) { return !apart.contains(name); });
    std::map<std::string, double> excess;
    for (const std::string& name : steps) excess[name] = check(name, apart.at(name)).excess;
    const Drift& drift = kernels_.at(last);
    const double threshold = drift.differs() ? 1 : drift.excess / 2;
    const auto shows = [&](const std::string& name) { return excess.at(name) > threshold; };
    if (std::ranges::none_of(steps, shows)) {
      Divergence found = describe(last, drift, kernel);
      std::erase(steps, last);
      found.fused_with = std::move(steps);
      return found;
    }
    std::erase_if(steps, [&](const std::string& name) { return excess.at(name) == 0; });
    std::optional<Divergence> found = worst_alone(steps);
    if (!found) return describe(last, drift, kernel);
    found->extracts.push_back(extract_for(last, drift, kernel));
    return *found;
  }

  /// Computes each from the reference's inputs. Gives the first that diverges, or else the one that
  /// adds most.
  std::optional<Divergence> worst_alone(const Names& steps) {
    std::optional<std::tuple<std::string, Drift, Group>> worst;
    for (const std::string& name : steps) {
      Group group = group_of(name, [](const std::string&) { return true; });
      const Drift drift = check(name, candidate_.values_of({name}, group.frontier).at(name));
      if (drift.excess > (worst ? std::get<Drift>(*worst).excess : 0))
        worst = {name, drift, std::move(group)};
      if (drift.differs()) break;
    }
    if (!worst) return std::nullopt;
    const auto& [name, drift, group] = *worst;
    return describe(name, drift, group);
  }

  Extract extract_for(const std::string& name, const Drift& drift, const Group& group) const {
    return {name,           truth_.at(name),     tolerance_that_shows(drift), limits_.holds_dtypes,
            group.frontier, candidate_.run_first};
  }

  Divergence describe(const std::string& name, const Drift& drift, const Group& group) const {
    Divergence found{.node = name,
                     .drift = drift,
                     .is_gradual = !drift.differs(),
                     .causes = changed_weights(group),
                     .extracts = {extract_for(name, drift, group)}};
    for (const std::string& step : steps_of(group)) {
      if (!truth_.contains(step) && node_of(step) != node_of(name)) found.unmatched.push_back(step);
    }
    return found;
  }

  std::vector<std::pair<std::string, Drift>> changed_weights(const Group& group) const {
    std::vector<std::pair<std::string, Drift>> changed;
    for (const NodeId id : group.members) {
      const Node& node = graph_[id];
      const std::optional<Port> other = reference_.graph.find(node.name);
      if (node.function >= 0 || node.role == Node::Role::Part || !is_weight(node) || !other ||
          !is_weight(reference_.graph[other->node]))
        continue;
      const Drift drift = drift_of_weight(node, reference_.graph[other->node]);
      if (drift.differs()) changed.emplace_back(node.name, drift);
    }
    return changed;
  }

  Drift drift_of_weight(const Node& ours, const Node& theirs) const {
    if (literal_of(ours) != nullptr && literal_of(theirs) != nullptr)
      return measure_change(*literal_of(ours), *literal_of(theirs));
    try {
      return measure_drift(candidate_.values_of({ours.name}).at(ours.name),
                           reference_.values_of({ours.name}).at(ours.name), {0.0, 0.0});
    } catch (const Error&) {
      return {};  // A variable that is still unset.
    }
  }

  const Side& reference_;
  const Side& candidate_;
  const Graph& graph_;
  Limits limits_;
  Operands which_;
  Names order_;
  std::vector<bool> assigns_;
  std::map<NodeId, Names> values_of_node_;
  TensorsByName truth_;
  std::set<std::string> outputs_;
  std::map<std::string, Drift> kernels_;  ///< Of the results that the usual kernels store.
  std::map<std::string, DType> dtypes_;   ///< Of the values that the reference's can stand in for.
};

/// Whether `name` is computed only for a branch, on the way to `user`.
bool is_in_branch_of(const Graph& graph, const std::string& name, const std::string& user) {
  const std::vector<Port> ports = {*graph.find(user)};
  const NodeId id = graph.find(name)->node;
  return find_needed_nodes(graph, ports)[id] &&
         !find_needed_nodes(graph, ports, Operands::Eager)[id];
}

/// Fetching a node of a branch runs it whether or not the branch is taken, which may fail. So that
/// is tried only once the node that chooses has been found at fault.
std::optional<Divergence> trace_branches(const Side& reference, const Side& candidate,
                                         const std::vector<NamedTensor>& outputs,
                                         const Limits& limits, const Divergence& found) {
  const std::vector<Port> ports = {*candidate.graph.find(found.node)};
  if (find_needed_nodes(candidate.graph, ports) ==
      find_needed_nodes(candidate.graph, ports, Operands::Eager))
    return std::nullopt;
  try {
    std::optional<Divergence> inner =
        Tracer(reference, candidate, limits, Operands::All).run(outputs);
    if (!inner || inner->is_gradual || !is_in_branch_of(candidate.graph, inner->node, found.node))
      return std::nullopt;
    inner->extracts.insert(inner->extracts.end(), found.extracts.begin(), found.extracts.end());
    return inner;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

std::optional<Divergence> trace_divergence(const Side& reference, const Side& candidate,
                                           const std::vector<NamedTensor>& outputs,
                                           const Limits& limits) {
  std::optional<Divergence> found =
      Tracer(reference, candidate, limits, Operands::Eager).run(outputs);
  if (!found) return std::nullopt;
  if (auto inner = trace_branches(reference, candidate, outputs, limits, *found)) return inner;
  return found;
}

}  // namespace tsrun

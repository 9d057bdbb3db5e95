#include "diff/trace.h"

#include "graph/analysis.h"

namespace tsrun {
namespace {

using Names = std::vector<std::string>;

/// The nodes that a run computes whichever branches it takes, each after those that it needs.
Names nodes_in_order(const Side& side) {
  std::vector<Port> outputs;
  outputs.reserve(side.fetches.size());
  for (const Fetch& fetch : side.fetches) outputs.push_back(port_of_fetch(side.graph, fetch));
  std::vector<bool> is_open = find_needed_nodes(side.graph, outputs, Operands::Eager);
  Names names;
  const auto collect = [&](const Plan& plan) {
    for (const Origin& origin : plan.program().origins) {
      const std::optional<Port> port =
          origin.is_whole ? side.graph.find(origin.node) : std::nullopt;
      if (!port || origin.result < 0 || !is_open[port->node]) continue;
      is_open[port->node] = false;
      names.push_back(origin.node);
    }
  };
  side.start(collect)->prepare(side.feeds, side.fetches);
  return names;
}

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

class Tracer {
 public:
  Tracer(const Side& reference, const Side& candidate, const Limits& limits)
      : reference_(reference),
        candidate_(candidate),
        graph_(candidate.graph),
        limits_(limits),
        order_(nodes_in_order(candidate)) {}

  Divergence run(const std::vector<NamedTensor>& outputs) {
    Names shared = nodes_in_order(reference_);
    std::erase_if(shared, [&](const std::string& name) { return !graph_.find(name); });
    truth_ = reference_.values_of(shared);
    for (const auto& [name, tensor] : outputs) truth_[name] = tensor;
    check_kernels(outputs);

    Divergence found = first_wrong_kernel(outputs);
    const double threshold = found.is_gradual ? found.drift.excess / 2 : 1;
    narrow_down(found, threshold);
    if (found.is_gradual)
      found.drift.tolerance = {found.drift.tolerance.rtol * threshold,
                               found.drift.tolerance.atol * threshold};
    found.expected = in_candidates_dtype(found.node);
    return found;
  }

 private:
  /// What lies between a node and the nearest ones before it that can be fed.
  struct Group {
    std::set<NodeId> members;
    TensorsByName frontier;
  };

  void check_kernels(const std::vector<NamedTensor>& outputs) {
    std::multimap<ValueId, std::pair<std::string, TensorType>> by_storage;
    const auto set_probe = [&](Plan& plan) {
      const Program& program = plan.program();
      for (const Origin& origin : program.origins) {
        if (origin.is_whole && origin.result >= 0 && truth_.contains(origin.node))
          by_storage.emplace(program.storage_of(origin.result),
                             std::pair(origin.node, program[origin.result].type));
      }
      plan.set_probe({[&](ValueId value) { return by_storage.contains(value); },
                      [&](ValueId value, const Tensor& stored) {
                        std::optional<Tensor> replacement;
                        for (auto [entry, end] = by_storage.equal_range(value); entry != end;
                             ++entry) {
                          const auto& [name, type] = entry->second;
                          if (check(name, stored.reshaped(type.shape)) && !replacement)
                            replacement = in_candidates_dtype(name);
                        }
                        return replacement;
                      }});
    };
    // Some outputs come from no kernel, or are one of the several results of a node.
    for (const auto& [name, tensor] : candidate_.results(set_probe)) {
      if (!checked_.contains(name) && std::ranges::count(outputs, name, &NamedTensor::name) > 0)
        check(name, tensor);
    }
  }

  /// Gives whether the reference's value could stand in for it.
  bool check(const std::string& name, const Tensor& got) {
    dtypes_[name] = got.dtype();
    return (checked_[name] = measure_drift(got, truth_.at(name), limits_)).mismatch.empty();
  }

  Tensor in_candidates_dtype(const std::string& name) const {
    const Tensor& value = truth_.at(name);
    return is_float(value.dtype()) && is_float(dtypes_.at(name)) ? convert(value, dtypes_.at(name))
                                                                 : value;
  }

  Divergence first_wrong_kernel(const std::vector<NamedTensor>& outputs) const {
    Names names = order_;
    for (const NamedTensor& output : outputs) {
      if (std::ranges::count(order_, output.name) == 0) names.push_back(output.name);
    }
    std::erase_if(names, [&](const std::string& name) { return !checked_.contains(name); });
    const auto excess = [&](const std::string& name) { return checked_.at(name).excess; };
    const auto differs = [&](const std::string& name) { return excess(name) > 1; };
    const auto first = std::ranges::find_if(names, differs);
    const std::string& name =
        first != names.end() ? *first : *std::ranges::max_element(names, {}, excess);
    return {.node = name,
            .drift = checked_.at(name),
            .is_gradual = first == names.end(),
            .others = std::max<std::int64_t>(std::ranges::count_if(names, differs) - 1, 0)};
  }

  /// A gradient does not pass through a feed, so nothing before one is cut off.
  template <class CanFeed>
  Group group_of(const std::string& name, const CanFeed& can_feed) const {
    const NodeId last = graph_.find(name)->node;
    Group group;
    for (std::vector<NodeId> stack = {last}; !stack.empty();) {
      const NodeId id = stack.back();
      const Node& node = graph_[id];
      stack.pop_back();
      const bool is_named = node.function < 0 && node.role != Node::Role::Part;
      if (id != last && is_named && !is_weight(node) && can_feed(node.name)) {
        group.frontier[node.name] = in_candidates_dtype(node.name);
      } else if (group.members.insert(id).second && node.as<Node::Variable>() == nullptr) {
        for (const NodeId next : dependencies_of(graph_, id)) stack.push_back(next);
      }
    }
    if (std::ranges::any_of(group.members, [&](NodeId id) { return takes_gradient(graph_[id]); }))
      group.frontier.clear();
    return group;
  }

  /// Those of its members that compute something, in order.
  Names steps_of(const Group& group) const {
    Names names = order_;
    std::erase_if(names, [&](const std::string& name) {
      const NodeId id = graph_.find(name)->node;
      return !group.members.contains(id) || is_weight(graph_[id]) ||
             graph_[id].as<Node::Input>() != nullptr;
    });
    return names;
  }

  void narrow_down(Divergence& found, double threshold) {
    const auto was_checked = [&](const std::string& name) {
      return checked_.contains(name) && checked_.at(name).mismatch.empty();
    };
    Group group = group_of(found.node, was_checked);
    Names steps = steps_of(group);
    std::erase_if(steps, [&](const std::string& name) {
      return !truth_.contains(name) || name == found.node;
    });
    steps.push_back(found.node);

    const TensorsByName apart = candidate_.values_of(steps, group.frontier);
    const auto culprit = std::ranges::find_if(steps, [&](const std::string& name) {
      check(name, apart.at(name));
      return checked_.at(name).excess > threshold;
    });
    if (culprit != steps.end()) {
      found.node = *culprit;
      found.drift = checked_.at(found.node);
      group = group_of(found.node, was_checked);
    } else {
      found.fused_with.assign(steps.begin(), steps.end() - 1);
    }
    for (const std::string& name : steps_of(group)) {
      if (!truth_.contains(name) && name != found.node) found.unmatched.push_back(name);
    }
    found.causes = changed_weights(group);
    found.inputs = std::move(group.frontier);
  }

  std::vector<std::pair<std::string, Drift>> changed_weights(const Group& group) const {
    Names names;
    for (const NodeId id : group.members) {
      const Node& node = graph_[id];
      const std::optional<Port> other = reference_.graph.find(node.name);
      if (node.function < 0 && node.role != Node::Role::Part && is_weight(node) && other &&
          is_weight(reference_.graph[other->node]))
        names.push_back(node.name);
    }
    std::vector<std::pair<std::string, Drift>> changed;
    for (const std::string& name : names) {
      try {
        const Drift drift = measure_drift(candidate_.values_of({name}).at(name),
                                          reference_.values_of({name}).at(name), {0.0, 0.0});
        if (drift.differs()) changed.emplace_back(name, drift);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a variable that is still unset
      }
    }
    return changed;
  }

  const Side& reference_;
  const Side& candidate_;
  const Graph& graph_;
  Limits limits_;
  Names order_;
  TensorsByName truth_;
  std::map<std::string, Drift> checked_;
  std::map<std::string, DType> dtypes_;
};

}  // namespace

Divergence trace_divergence(const Side& reference, const Side& candidate,
                            const std::vector<NamedTensor>& outputs, const Limits& limits) {
  return Tracer(reference, candidate, limits).run(outputs);
}

}  // namespace tsrun

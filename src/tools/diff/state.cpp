#include "tools/diff/state.h"

#include "tools/diff/order.h"
#include "tools/diff/trace.h"

namespace tsrun {
namespace {

struct VariableDrift {
  std::string name;
  Tensor wanted;
  Drift drift;
};

/// Among those that both have set, and that can be fetched.
std::optional<VariableDrift> first_wrong_variable(const std::vector<NamedTensor>& wanted,
                                                  const std::vector<NamedTensor>& got,
                                                  const Graph& graph, const Limits& limits) {
  for (const auto& [name, tensor] : got) {
    const auto other = std::ranges::find(wanted, name, &NamedTensor::name);
    if (other == wanted.end() || !graph.find(name)) continue;
    const Drift drift = measure_drift(tensor, other->tensor, limits);
    if (drift.differs()) return {{name, other->tensor, drift}};
  }
  return std::nullopt;
}

/// With that one of the nodes that run first as its only fetch.
Side stopped_at(Side side, std::size_t step) {
  side.fetches = {{side.run_first[step]}};
  side.run_first.resize(step);
  return side;
}

/// A step may need only the gradient of a node, which is then computed only if it is fetched.
Side fetching_all(Side side) {
  for (const std::string& name : values_in_order(side, Operands::Eager))
    side.fetches.push_back({name});
  return side;
}

Divergence trace_step(const Side& reference, const Side& candidate, std::size_t step,
                      const VariableDrift& wrong, const Limits& limits) {
  const std::string& node = candidate.run_first[step];
  const Side ours = stopped_at(reference, step);
  const Side theirs = stopped_at(candidate, step);
  std::optional<Divergence> found = trace_divergence(ours, theirs, {}, limits);
  if (!found || found->is_gradual) found = trace_divergence(ours, fetching_all(theirs), {}, limits);
  if (!found || found->is_gradual)
    found = {.node = node, .drift = wrong.drift, .variable = wrong.name};
  found->during = node;
  // From the start, since an optimiser has state of its own.
  found->extracts.push_back({.node = wrong.name,
                             .expected = wrong.wanted,
                             .tolerance = wrong.drift.tolerance,
                             .run = theirs.run_first});
  found->extracts.back().run.push_back(node);
  return *found;
}

}  // namespace

std::optional<Divergence> trace_state(const Side& reference, const Side& candidate,
                                      const Limits& limits) {
  if (candidate.run_first.empty() || reference.run_first != candidate.run_first)
    return std::nullopt;
  const std::unique_ptr<Session> ours = stopped_at(reference, 0).start();
  const std::unique_ptr<Session> theirs = stopped_at(candidate, 0).start();
  const auto compare_variables = [&] {
    return first_wrong_variable(ours->variables(reference.feeds),
                                theirs->variables(candidate.feeds), candidate.graph, limits);
  };
  if (compare_variables()) return std::nullopt;
  for (std::size_t step = 0; step < candidate.run_first.size(); ++step) {
    ours->run(reference.feeds, {{reference.run_first[step]}});
    theirs->run(candidate.feeds, {{candidate.run_first[step]}});
    if (const std::optional<VariableDrift> wrong = compare_variables())
      return trace_step(reference, candidate, step, *wrong, limits);
  }
  return std::nullopt;
}

}  // namespace tsrun

#pragma once

#include "runtime/session.h"

namespace tsrun {

using TensorsByName = std::map<std::string, Tensor>;

/// One of the two things that are compared: a model, its feeds, and how it is run.
struct Side {
  std::string label;
  const Graph& graph;
  Context& context;
  SessionOptions options;
  std::vector<Feed> feeds;
  std::vector<std::string> run_first;
  std::vector<Fetch> fetches;

  /// As it is after the nodes that run first. `on_plan` sees only the plans after those.
  std::unique_ptr<Session> start(const std::function<void(Plan&)>& on_plan = {}) const;

  /// The results of `fetches`, in a run of its own.
  std::vector<NamedTensor> results(const std::function<void(Plan&)>& on_plan = {}) const;

  /// The values of some nodes, in a run of its own in which the `given` ones are fed.
  TensorsByName values_of(const std::vector<std::string>& nodes,
                          const TensorsByName& given = {}) const;
};

}  // namespace tsrun

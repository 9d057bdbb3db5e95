#pragma once

#include "frontend/lowering.h"

namespace tsrun {

/// What is known about a graph's feeds before it runs.
struct Assumptions {
  std::vector<FeedType> feeds;
  DimensionSizes dimensions;
};

/// Runs a small program on the host.
using HostEvaluator = std::function<Tensor(Program)>;

/// The known feeds, and one for each other input that declares a shape, with a symbol for each open
/// size.
std::vector<FeedType> assumed_feeds(const Graph& graph, const Assumptions& known);

/// Evaluates only what depends on no feed. `evaluate` must outlive it.
Builder::Evaluator without_feeds(const HostEvaluator& evaluate);

/// Lowers every node without running the model, and gives the errors that hold whatever sizes the
/// open dimensions take. What depends on a feed's values or on an unknown rank is passed over.
std::vector<Error> check_graph(const Graph& graph, const Assumptions& known,
                               const HostEvaluator& evaluate);

/// The type that `port` has with these feeds, if it is one tensor and that can be told.
std::optional<ValueType> infer_type(const Graph& graph, std::vector<FeedType> feeds, Port port,
                                    const HostEvaluator& evaluate);

/// The dtype that `port` has when nothing but inputs is fed, if that can be told.
std::optional<DType> infer_dtype(const Graph& graph, Port port, const HostEvaluator& evaluate);

}  // namespace tsrun

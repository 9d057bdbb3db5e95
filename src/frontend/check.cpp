#include "frontend/check.h"

#include <map>
#include <set>

#include "frontend/analysis.h"
#include "frontend/problems.h"

namespace tsrun {
namespace {

std::vector<Lowering::Problem> lower_all(const Graph& graph, std::vector<FeedType> feeds,
                                         const std::vector<NodeId>& nodes,
                                         const HostEvaluator& evaluate) {
  Builder builder(true, without_feeds(evaluate), LateSizes::Unknown);
  Lowering lowering(graph, std::move(feeds), builder);
  for (const NodeId id : nodes) lowering.lower({id});
  std::vector<Lowering::Problem> problems = lowering.problems();
  std::erase_if(problems, [](const Lowering::Problem& problem) { return problem.is_missing_feed; });
  return problems;
}

std::vector<NodeError> find_errors(const Graph& graph, const Assumptions& known,
                                   const HostEvaluator& evaluate) {
  std::vector<NodeId> nodes;
  // A branch that is never taken may be ill-shaped, so branches are left to their conditionals.
  const std::vector<bool> is_conditional = find_conditional_nodes(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].function < 0 && !is_conditional[id]) nodes.push_back(id);
  }
  std::vector<NodeError> errors;
  std::set<NodeId> reported;
  const auto add = [&](const std::vector<Lowering::Problem>& problems) {
    for (const Lowering::Problem& problem : problems) {
      // What goes wrong in a layer of the library is the fault of its call.
      const NodeId culprit =
          graph.is_from_library(graph[problem.node]) ? problem.owner : problem.node;
      if (reported.insert(culprit).second) errors.push_back({culprit, problem.error});
    }
  };
  add(lower_all(graph, assumed_feeds(graph, known), nodes, evaluate));
  // Those feeds hid the defaults of inputs; and a function that nothing calls was not lowered.
  add(lower_all(graph, {}, graph.inputs(), evaluate));
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto* invalid = graph[id].as<Node::Invalid>();
    if (invalid != nullptr && invalid->error && !reported.contains(id))
      errors.push_back({id, *invalid->error});
  }
  return errors;
}

}  // namespace

std::vector<FeedType> assumed_feeds(const Graph& graph, const Assumptions& known) {
  DimensionSizes sizes = known.dimensions;
  for (const FeedType& feed : known.feeds)
    note_dimensions(graph[feed.port.node], feed.type.shape.fixed(), sizes);
  std::vector<FeedType> feeds;
  for (const NodeId id : graph.inputs()) {
    const auto* input = graph[id].as<Node::Input>();
    if (input == nullptr || !input->type.shape) continue;
    Dims shape;
    for (const Dimension& axis : *input->type.shape) {
      const auto given = sizes.find(axis.name);
      shape.push_back(axis.size              ? *axis.size
                      : given != sizes.end() ? given->second
                                             : Dim::of(symbol_for(graph, {id}, shape.size())));
    }
    feeds.push_back({{id}, {input->type.dtype, shape}});
  }
  // Later feeds of a port replace earlier ones.
  feeds.insert(feeds.end(), known.feeds.begin(), known.feeds.end());
  return feeds;
}

Builder::Evaluator without_feeds(const HostEvaluator& evaluate) {
  return [&evaluate](Program part, bool is_fed) -> std::optional<Tensor> {
    if (is_fed) return std::nullopt;
    return evaluate(std::move(part));
  };
}

std::vector<Error> check_graph(const Graph& graph, const Assumptions& known,
                               const HostEvaluator& evaluate) {
  std::vector<NodeError> errors = find_errors(graph, known, evaluate);
  if (!graph.has_built_in_training()) return errors_for(graph, errors);
  // The branches for training must hold too, unless a feed rules them out.
  Assumptions in_training = known;
  in_training.feeds.insert(in_training.feeds.begin(),
                           {*graph.find(training_name), {DType::Bool, {}}, Tensor::scalar(true)});
  std::set<NodeId> reported;
  for (const NodeError& error : errors) reported.insert(error.node);
  for (NodeError& error : find_errors(graph, in_training, evaluate)) {
    if (!reported.contains(error.node)) errors.push_back(std::move(error));
  }
  return errors_for(graph, errors);
}

std::optional<ValueType> infer_type(const Graph& graph, std::vector<FeedType> feeds, Port port,
                                    const HostEvaluator& evaluate) {
  Builder builder(true, without_feeds(evaluate), LateSizes::Unknown);
  const std::optional<Datum> datum = Lowering(graph, std::move(feeds), builder).lower(port);
  if (!datum || !datum->is(Datum::Kind::Value)) return std::nullopt;
  return datum->value.type();
}

std::optional<DType> infer_dtype(const Graph& graph, Port port, const HostEvaluator& evaluate) {
  std::vector<FeedType> feeds = assumed_feeds(graph, {});
  for (const NodeId id : graph.inputs()) {
    const auto* input = graph[id].as<Node::Input>();
    // Any shape may be fed here, and a square matrix suits the most ops.
    if (input != nullptr && !input->type.shape)
      feeds.push_back({{id}, {input->type.dtype, {1, 1}}});
  }
  Builder builder(true, without_feeds(evaluate), LateSizes::Unknown);
  const std::optional<Datum> datum = Lowering(graph, std::move(feeds), builder).lower(port);
  return datum ? stated_dtype(*datum) : std::nullopt;
}

}  // namespace tsrun

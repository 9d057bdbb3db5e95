#include "frontend/check.h"

#include <map>
#include <set>

#include "frontend/analysis.h"
#include "frontend/problems.h"
#include "frontend/stand_ins.h"

// Shapes are always concrete, so open dimensions get stand-in sizes. The graph is lowered with two
// sets of large ones, and an error counts only if its cause reads the same both times, and if sizes
// of 1 neither mend it, as they may a slice that stops early, nor change its cause.

namespace tsrun {
namespace {

std::vector<Lowering::Problem> lower_all(const Graph& graph, std::vector<FeedType> feeds,
                                         const std::vector<NodeId>& nodes,
                                         const HostEvaluator& evaluate) {
  Builder builder(true, without_feeds(evaluate));
  Lowering lowering(graph, std::move(feeds), builder);
  for (const NodeId id : nodes) lowering.lower({id});
  std::vector<Lowering::Problem> problems = lowering.problems();
  std::erase_if(problems, [](const Lowering::Problem& problem) { return problem.is_missing_feed; });
  return problems;
}

/// Cuts off a run of digits, or else one character.
std::string next_token(std::string_view& text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  std::string token(text.substr(0, std::max<std::size_t>(digits, 1)));
  text.remove_prefix(token.size());
  return token;
}

/// The message that both trials agree on, with names for the stand-ins in its shapes. Empty if they
/// differ anywhere else, for then other sizes might fit.
std::optional<std::string> common_message(std::string_view first, std::string_view second,
                                          const StandIns& stand_ins) {
  std::string message;
  bool in_shape = false;
  while (!first.empty() && !second.empty()) {
    const std::string token = next_token(first);
    const bool agrees = token == next_token(second);
    if (!agrees && !in_shape) return std::nullopt;
    message += agrees ? token : stand_ins.name_of(token);
    in_shape = token == "[" || (in_shape && token != "]");
  }
  if (first != second) return std::nullopt;
  return message;
}

/// Removes the problems that are gone, or have another cause, when every open dimension is 1.
void forgive_at_size_one(const Graph& graph, Assumptions known, const HostEvaluator& evaluate,
                         std::vector<Lowering::Problem>& problems) {
  known.dimensions.emplace("", 1);
  for (const FeedType& feed : known.feeds)
    note_dimensions(graph[feed.port.node], feed.type.shape, known.dimensions);
  for (const std::string& name : dimension_names(graph)) known.dimensions.emplace(name, 1);
  const StandIns stand_ins(graph, 0);
  Builder builder(true, without_feeds(evaluate));
  Lowering lowering(graph, assumed_feeds(graph, known, stand_ins), builder);
  std::erase_if(problems, [&](const Lowering::Problem& problem) {
    return lowering.lower({problem.owner}).has_value();
  });

  std::map<std::pair<NodeId, NodeId>, std::string> at_one;
  for (const Lowering::Problem& problem : lowering.problems())
    at_one.try_emplace({problem.node, problem.owner}, problem.error.message());
  std::erase_if(problems, [&](const Lowering::Problem& problem) {
    const auto other = at_one.find({problem.node, problem.owner});
    return other != at_one.end() &&
           !common_message(problem.error.message(), other->second, stand_ins);
  });
}

std::vector<NodeError> find_errors(const Graph& graph, const Assumptions& known,
                                   const HostEvaluator& evaluate) {
  std::vector<NodeId> nodes;
  // A branch that is never taken may be ill-shaped, so branches are left to their conditionals.
  const std::vector<bool> is_conditional = find_conditional_nodes(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].function < 0 && !is_conditional[id]) nodes.push_back(id);
  }
  const StandIns stand_ins(graph, 0);
  auto first = lower_all(graph, assumed_feeds(graph, known, stand_ins), nodes, evaluate);
  std::multimap<NodeId, std::string> second;
  if (!first.empty()) {
    forgive_at_size_one(graph, known, evaluate, first);
    const auto feeds = assumed_feeds(graph, known, StandIns(graph, 1));
    for (const auto& problem : lower_all(graph, feeds, nodes, evaluate)) {
      second.emplace(problem.node, problem.error.message());
    }
  }

  std::vector<NodeError> errors;
  std::set<NodeId> reported;
  for (auto [node, owner, error, is_missing_feed] : first) {
    for (auto [other, end] = second.equal_range(node); other != end; ++other) {
      const auto message = common_message(error.message(), other->second, stand_ins);
      if (message && reported.insert(node).second) errors.push_back({node, error.reword(*message)});
    }
  }
  // The stand-ins hid the defaults of inputs; and a function that nothing calls was not lowered.
  for (const auto& problem : lower_all(graph, {}, graph.inputs(), evaluate)) {
    if (reported.insert(problem.node).second) errors.push_back({problem.node, problem.error});
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto* invalid = graph[id].as<Node::Invalid>();
    if (invalid != nullptr && invalid->error && !reported.contains(id))
      errors.push_back({id, *invalid->error});
  }
  return errors;
}

}  // namespace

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

std::optional<TensorType> infer_type(const Graph& graph, std::vector<FeedType> feeds, Port port,
                                     const HostEvaluator& evaluate) {
  Builder builder(true, without_feeds(evaluate));
  const std::optional<Datum> datum = Lowering(graph, std::move(feeds), builder).lower(port);
  if (!datum || !datum->is(Datum::Kind::Value)) return std::nullopt;
  return datum->value.type();
}

std::optional<DType> infer_dtype(const Graph& graph, Port port, const HostEvaluator& evaluate) {
  std::vector<FeedType> feeds = assumed_feeds(graph, {}, StandIns(graph, 0));
  for (const NodeId id : graph.inputs()) {
    const auto* input = graph[id].as<Node::Input>();
    // Any shape may be fed here, and a square matrix suits the most ops.
    if (input != nullptr && !input->type.shape)
      feeds.push_back({{id}, {input->type.dtype, {1, 1}}});
  }
  Builder builder(true, without_feeds(evaluate));
  const std::optional<Datum> datum = Lowering(graph, std::move(feeds), builder).lower(port);
  return datum ? stated_dtype(*datum) : std::nullopt;
}

}  // namespace tsrun

#include "runtime/owned_initials.h"

#include "frontend/problems.h"

namespace tsrun {
namespace {

std::vector<FeedType> feeds_for_shapes(const Graph& graph, const std::vector<FeedType>& given) {
  std::vector<FeedType> feeds = assumed_feeds(graph, {.feeds = given});
  std::erase_if(feeds, [&](const FeedType& feed) {
    const auto* input = graph[feed.port.node].as<Node::Input>();
    return input != nullptr && input->fallback.kind != Operand::Kind::None &&
           std::ranges::count(given, feed.port, &FeedType::port) == 0;
  });
  const std::optional<Port> training = graph.find(training_name);
  if (training && graph.is_built_in(training->node))
    feeds.push_back({*training, {DType::Bool, {}}});
  return feeds;
}

}  // namespace

OwnedInitials::OwnedInitials(const Graph& graph, const std::vector<FeedType>& feeds,
                             std::int64_t seed, HostEvaluator evaluate, bool is_restored)
    : graph_(graph),
      evaluate_(std::move(evaluate)),
      is_restored_(is_restored),
      builder_(true, without_feeds(evaluate_), LateSizes::Unknown),
      lowering_(graph, feeds_for_shapes(graph, feeds), builder_, {.seed = seed}) {
  builder_.carries = false;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!graph[id].owned.empty() && !lowering_.lower({id})) failed_owners_.insert(id);
  }
  for (const State::Variable& variable : lowering_.state().variables()) {
    if (variable.initial) values_.emplace(variable.name, *variable.initial);
  }
}

void OwnedInitials::throw_problems_of(NodeId owner) const {
  const std::vector<Lowering::Problem>& problems = lowering_.problems();
  if (!failed_owners_.contains(owner) || problems.empty() ||
      (is_restored_ && std::ranges::all_of(problems, &Lowering::Problem::is_missing_feed)))
    return;
  std::vector<NodeError> found;
  found.reserve(problems.size());
  for (const Lowering::Problem& problem : problems) found.push_back({problem.node, problem.error});
  throw ErrorList(errors_for(graph_, found));
}

std::optional<VariableStore::Initial> OwnedInitials::of(const Variable& variable) {
  const auto found = values_.find(variable.name);
  if (found == values_.end()) {
    throw_problems_of(variable.owner);
    return std::nullopt;
  }
  const Value value = found->second;
  const Span& span = graph_[variable.node].span;
  if (!value.shape().is_fixed()) {
    if (is_restored_) return std::nullopt;
    throw Error("the variable '", variable.name, "' would be ", value.type(),
                ", but needs a fixed shape")
        .at(span)
        .hint("feed the inputs that its shape comes from, or fix their sizes in the model");
  }
  const auto compute = [this, value, &variable, &span] {
    if (builder_.is_constant(value)) return builder_.read(value);
    throw Error("the initial value of '", variable.name, "' depends on the data of a run")
        .at(span)
        .hint("it may use constants, other variables, and the shapes of the arguments");
  };
  return {{value.type().fixed(), compute}};
}

}  // namespace tsrun

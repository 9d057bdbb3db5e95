#include "runtime/owned_initials.h"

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
                             std::int64_t seed, HostEvaluator evaluate)
    : evaluate_(std::move(evaluate)),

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

bool OwnedInitials::is_unused(const Variable& variable) const {
  return !values_.contains(variable.name) && !failed_owners_.contains(variable.owner);
}

std::optional<VariableStore::Initial> OwnedInitials::of(const Variable& variable) {
  const auto found = values_.find(variable.name);
  if (found == values_.end() || !found->second.shape().is_fixed() ||
      !builder_.is_constant(found->second))
    return std::nullopt;
  return {{found->second.type().fixed(),
           [this, value = found->second] { return builder_.read(value); }}};
}

}  // namespace tsrun

#include "frontend/stand_ins.h"

namespace tsrun {

StandIns::StandIns(const Graph& graph, int trial) : names_(dimension_names(graph)), trial_(trial) {
  names_.insert(names_.begin(), "");
}

std::int64_t StandIns::size_of(const std::string& name) const {
  // Multiples of 48, so that most ways to split an axis work.
  return 48 * (5 + 2 * (std::ranges::find(names_, name) - names_.begin()) + trial_);
}

std::string StandIns::name_of(const std::string& size) const {
  const auto found =
      std::ranges::find(names_, size, [&](const auto& name) { return cat(size_of(name)); });
  return found == names_.end() || found->empty() ? "?" : *found;
}

std::vector<FeedType> assumed_feeds(const Graph& graph, const Assumptions& known,
                                    const StandIns& stand_ins) {
  DimensionSizes sizes = known.dimensions;
  for (const FeedType& feed : known.feeds)
    note_dimensions(graph[feed.port.node], feed.type.shape, sizes);
  const auto stand_in = [&](const std::string& name) { return stand_ins.size_of(name); };
  std::vector<FeedType> feeds;
  for (const NodeId id : graph.inputs()) {
    const auto* input = graph[id].as<Node::Input>();
    if (input == nullptr || !input->type.shape) continue;
    feeds.push_back({{id}, {input->type.dtype, concrete_shape(input->type, sizes, stand_in)}});
  }
  // Later feeds of a port replace earlier ones.
  feeds.insert(feeds.end(), known.feeds.begin(), known.feeds.end());
  return feeds;
}

Builder::Evaluator without_feeds(const HostEvaluator& evaluate) {
  return [&evaluate](Program part, bool is_fed) {
    if (is_fed) throw NotKnownYet();
    return evaluate(std::move(part));
  };
}

}  // namespace tsrun

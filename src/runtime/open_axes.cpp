#include "runtime/open_axes.h"

#include <algorithm>

namespace tsrun {

void OpenAxes::open(Port port, std::size_t rank, std::size_t axis) {
  seen_[{port, rank}].open.insert(axis);
}

void OpenAxes::note(const std::vector<FeedType>& feeds) {
  std::set<Port> noted;
  // Of two feeds for one port the later counts.
  for (auto feed = feeds.rbegin(); feed != feeds.rend(); ++feed) {
    if (!noted.insert(feed->port).second || feed->literal) continue;
    const Dims& shape = feed->type.shape;
    Seen& seen = seen_[{feed->port, shape.size()}];
    if (!seen.first) seen.first = shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != (*seen.first)[axis]) seen.open.insert(axis);
    }
  }
}

std::vector<FeedType> OpenAxes::generalised(std::vector<FeedType> feeds) const {
  Bindings taken;
  for (auto feed = feeds.rbegin(); feed != feeds.rend(); ++feed) {
    const auto seen = seen_.find({feed->port, feed->type.shape.size()});
    if (seen == seen_.end() || feed->literal) continue;
    for (const std::size_t axis : seen->second.open) {
      Dim& size = feed->type.shape[axis];
      // Axes of one name may still differ.
      for (const Symbol* symbol :
           {symbol_for(graph_, feed->port, axis), own_symbol_for(graph_, feed->port, axis)}) {
        if (!size.is_fixed() || (taken.has(symbol) && taken(symbol) != size)) continue;
        taken.bind(symbol, size.fixed());
        size = Dim::of(symbol);
      }
    }
  }
  return feeds;
}

std::optional<Bindings> match_feeds(const std::vector<FeedType>& general,
                                    const std::vector<FeedType>& given) {
  Bindings sizes;
  const auto fits = [&](Dim open, Dim size) {
    const Symbol* symbol = open.symbol();
    if (symbol != nullptr && !sizes.has(symbol)) sizes.bind(symbol, size.fixed());
    return sizes(open) == size;
  };
  const auto matches = [&](const FeedType& open, const FeedType& feed) {
    if (open.literal || feed.literal) return open == feed;
    return open.port == feed.port && open.type.dtype == feed.type.dtype &&
           std::ranges::equal(open.type.shape, feed.type.shape, fits);
  };
  return std::ranges::equal(general, given, matches) ? std::optional(std::move(sizes))
                                                     : std::nullopt;
}

}  // namespace tsrun

#pragma once

#include <map>
#include <set>

#include "frontend/lowering.h"

namespace tsrun {

/// Which axes of a model's feeds change from run to run. Until one has changed, its size is a
/// number, so that a job of one size gets the plan that is best for it.
class OpenAxes {
 public:
  explicit OpenAxes(const Graph& graph) : graph_(graph) {}

  /// Opens an axis before it has changed.
  void open(Port port, std::size_t rank, std::size_t axis);
  /// Opens those on which these feeds differ from the first ones.
  void note(const std::vector<FeedType>& feeds);
  /// The feeds with a symbol on each open axis.
  std::vector<FeedType> generalised(std::vector<FeedType> feeds) const;

 private:
  struct Seen {
    std::optional<Dims> first;
    std::set<std::size_t> open;
  };

  const Graph& graph_;
  std::map<std::pair<Port, std::size_t>, Seen> seen_;  ///< For each rank.
};

/// The values of the symbols in `general` that make it `given`, if there are any.
std::optional<Bindings> match_feeds(const std::vector<FeedType>& general,
                                    const std::vector<FeedType>& given);

}  // namespace tsrun

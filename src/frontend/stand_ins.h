#pragma once

#include "frontend/check.h"

// For lowering a graph whose feeds are not all known.

namespace tsrun {

/// Sizes for open dimensions: one for each name, and one for all that have none. They differ from
/// trial to trial.
class StandIns {
 public:
  StandIns(const Graph& graph, int trial);

  std::int64_t size_of(const std::string& name) const;
  /// "?" if it is the size of no named dimension.
  std::string name_of(const std::string& size) const;

 private:
  std::vector<std::string> names_;
  int trial_;
};

/// The known feeds, and one for each other input that declares a shape.
std::vector<FeedType> assumed_feeds(const Graph& graph, const Assumptions& known,
                                    const StandIns& stand_ins);

/// Evaluates only what depends on no feed. `evaluate` must outlive it.
Builder::Evaluator without_feeds(const HostEvaluator& evaluate);

}  // namespace tsrun

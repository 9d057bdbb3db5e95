#pragma once

#include "runtime/session.h"

namespace tsrun::batch {

/// Tells an error that every row would meet from one that is the fault of its row.
class ModelErrors {
 public:
  /// `feeds` are those for the whole run.
  ModelErrors(const Graph& graph, std::vector<FeedType> feeds, Context& context)
      : graph_(graph), feeds_(std::move(feeds)), context_(context) {}

  bool includes(const Error& error);

 private:
  const Graph& graph_;
  std::vector<FeedType> feeds_;
  Context& context_;
  std::optional<std::vector<Error>> checked_;  ///< What checking finds, once a row has failed.
};

}  // namespace tsrun::batch

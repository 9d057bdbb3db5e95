#pragma once

#include <algorithm>

#include "frontend/lowering.h"
#include "runtime/fetches.h"
#include "runtime/plan.h"

namespace tsrun {

/// What a graph is lowered for. Given this, and the answers to its questions, lowering always goes
/// the same way.
struct Signature {
  std::vector<FeedType> feeds;
  std::vector<Fetch> fetches;
  LateSizes late_sizes = LateSizes::Read;

  bool has_open_feeds() const {
    return std::ranges::any_of(feeds,
                               [](const FeedType& feed) { return !feed.type.shape.is_fixed(); });
  }
  bool operator==(const Signature&) const = default;
};

/// A value that lowering read from a run, such as a flag. What follows holds only for that value.
struct ValueGuard {
  std::vector<Condition> size_guards;  ///< Those that came before it.
  std::shared_ptr<Plan> plan;
  Tensor value;
};

/// A graph as it was lowered, which serves each run that has its signature and passes its guards.
struct Lowered {
  Signature signature;
  std::vector<ValueGuard> value_guards;
  std::vector<Condition> size_guards;  ///< Those after the last value guard.
  std::vector<std::string> names;      ///< For each output.
  std::vector<Labels> labels;          ///< The same.

  /// Until a run needs its plan, which then has it.
  Program unplanned;
  std::unique_ptr<Plan> plan;
  bool has_run = false;

  /// The same under vmap.
  struct ForRows {
    std::optional<Program> program;  ///< Empty if rows cannot be computed together.
    std::unique_ptr<Plan> plan;
    Dims row_bytes;
  };
  std::optional<ForRows> for_rows;

  const Program& program() const { return plan ? plan->program() : unplanned; }
};

}  // namespace tsrun

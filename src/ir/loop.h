#pragma once

#include "ir/builder.h"

namespace tsrun {

/// What the body of a loop sees in one trip.
struct Trip {
  Value iteration;  ///< An int64 scalar.
  std::vector<Value> carried;
  std::vector<Value> rows;
};

/// What it makes of that.
struct TripResult {
  std::vector<Value> carried;  ///< Of the types that it was given.
  std::vector<Value> rows;
  std::optional<Value> goes_on;  ///< For a loop without a number of trips.
  std::optional<Value> token;
};

struct LoopOptions {
  std::vector<Value> initial;
  std::vector<Value> sliced;
  /// At least 1. Without it the loop makes one trip, and more until its body says to stop.
  std::optional<std::int64_t> trips;
  bool reverse = false;
};

struct LoopResult {
  std::vector<Value> carried;
  std::vector<Value> stacked;
  std::optional<Value> token;
};

/// Calls `body` once, on placeholders, and makes a prim::Loop of what it emits. Whatever is the
/// same in every trip stays outside. Throws NotFixed if a carried value changes its shape.
LoopResult emit_loop(Builder& builder, const LoopOptions& options,
                     const std::function<TripResult(const Trip&)>& body);

/// Emits the instructions of a loop's body once more, on these inputs, and gives its outputs.
/// Its effects are left out.
std::vector<Value> replay(const Program& body, Value iteration, const std::vector<Value>& inputs);

}  // namespace tsrun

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
  std::vector<Value> carried;  ///< Of the dtypes and ranks that it was given.
  std::vector<Value> rows;
  std::optional<Value> goes_on;  ///< For a loop without a number of trips.
  std::optional<Value> token;
};

struct LoopOptions {
  std::vector<Value> initial;
  std::vector<Value> sliced;
  /// Without it the loop makes one trip, and more until its body says to stop.
  std::optional<Dim> trips;
  bool reverse = false;
};

struct LoopResult {
  std::vector<Value> carried;
  std::vector<Value> stacked;
  std::optional<Value> token;
};

/// Emits one trip. Empty if it cannot.
using LoopBody = std::function<std::optional<TripResult>(const Trip&)>;

/// Calls `body` on placeholders, and makes a prim::Loop of what it emits. Whatever is the same in
/// every trip stays outside. If a carried value changes a size, that becomes a symbol, and `body`
/// is called again. Empty if no one body serves all trips, or if rows to stack may differ in shape.
std::optional<LoopResult> emit_loop(Builder& builder, const LoopOptions& options,
                                    const LoopBody& body);

}  // namespace tsrun

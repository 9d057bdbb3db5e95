#pragma once

#include <cstdlib>

#include "backends/catalog.h"
#include "runtime/weight_store.h"

namespace tsrun {

/// What all sessions of a command share: the devices with their threads and compiled kernels, and
/// the weights.
struct Context {
  explicit Context(DeviceOptions options = {}, DeviceCatalog::Finder find_others = nullptr)
      : devices(std::move(options), find_others) {}

  DeviceCatalog devices;
  WeightStore weights;
  /// A `while` fails after this many trips, unless it is 0. It is for runs on random feeds, for
  /// which the model may never have been meant.
  std::int64_t most_trips = 0;
  /// Whether each program is verified after each pass.
  bool verifies = std::getenv("TSRUN_VERIFY") != nullptr;
};

}  // namespace tsrun

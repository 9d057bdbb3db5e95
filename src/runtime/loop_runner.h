#pragma once

#include "runtime/plan.h"

namespace tsrun {

/// Runs a prim::Loop of a plan. Its body is a plan of its own, and its values stay on its device.
class LoopRunner {
 public:
  LoopRunner(const Plan& outer, ValueId loop, DeviceCatalog& devices, bool fuse, bool is_constant);

  /// Gives the number of trips.
  std::int64_t run(const std::vector<DeviceMemory>& inputs);
  /// Copies a prim::Result of the last run.
  void copy_result(const prim::Result& result, std::byte* to);

  Plan& body() { return *body_; }
  /// Whether it runs only once, for all runs of the outer plan.
  bool is_constant() const { return is_constant_; }

 private:
  struct Stack {
    std::size_t output;
    std::size_t row_bytes;
    DeviceMemory memory;
  };

  Program needed_part(const Plan& outer, ValueId loop);
  /// Gives whether to go on.
  bool run_trip(std::int64_t iteration);

  prim::Loop loop_;
  bool is_constant_;
  Device& device_;
  std::unique_ptr<Plan> body_;
  std::vector<DeviceMemory> inputs_;  ///< The carried values among them change with each trip.
  std::vector<Recycler> rows_;        ///< For each sliced input.
  std::vector<Recycler> spares_;      ///< For each carried one.
  Recycler iterations_;
  std::vector<Stack> stacks_;  ///< The body keeps the carried values, and then a row for each.
};

}  // namespace tsrun

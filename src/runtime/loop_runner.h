#pragma once

#include "runtime/plan.h"

namespace tsrun {

/// Runs a prim::Loop of a plan. Its body is a plan of its own, and its values stay on its device.
class LoopRunner {
 public:
  LoopRunner(const Plan& outer, const Schedule::Step& step, Context& context, bool fuse,
             Workspace& workspace);

  /// Gives the number of trips, and binds the sizes that have grown. Empty if a check fails.
  std::optional<std::int64_t> run(const std::vector<DeviceMemory>& inputs, Bindings& sizes);
  /// Copies a prim::Result of the last run.
  void copy_result(const prim::Result& result, std::byte* to, const Bindings& sizes);

  Plan& body() { return *body_; }
  /// Whether it runs only once, for all runs of the outer plan.
  bool is_constant() const { return is_constant_; }

 private:
  struct Stack {
    std::size_t output;
    Dim row_bytes;
    Block block;
  };

  Program needed_part(const Plan& outer, ValueId loop);
  void find_growth(const Program& outer, ValueId loop);
  /// Gives whether its checks hold.
  bool run_trip(std::int64_t iteration);
  Block input_for(const prim::Input& input, std::int64_t iteration);
  void carry_on();
  void copy(Address from, Address to, std::size_t bytes);

  prim::Loop loop_;
  const Context& context_;
  bool is_constant_;
  Device& device_;
  std::unique_ptr<Plan> body_;
  Dims first_sizes_;  ///< For each size that grows, what it starts from,
  Dims next_sizes_;   ///< and what a trip makes of it.
  Bindings sizes_;
  /// The carried values among them change with each trip. Those with a capacity are the body's own.
  std::vector<Block> inputs_;
  std::vector<bool> is_donated_;
  std::vector<Recycler> rows_;    ///< For each sliced input.
  std::vector<Recycler> spares_;  ///< For each carried one.
  Recycler iterations_;
  std::vector<Stack> stacks_;  ///< The body keeps the carried values, and then a row for each.
};

}  // namespace tsrun

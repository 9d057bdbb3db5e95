#pragma once

#include "backends/opencl/kernel_source.h"

// A launch costs more than a small kernel does, so several kernels may share one. Each takes a
// range of its work-groups.

namespace tsrun::opencl {

/// A kernel of a chain, in the variant that is to run.
struct Member {
  std::size_t place;  ///< In the chain.
  const Kernel* kernel;
  Variant variant;
  std::vector<std::size_t> led_inputs;  ///< Those that are the output of its bundle's first kernel.
  Dim lead_bytes = 0;                   ///< For a lead: the room for a copy of its output.

  bool is_lead() const { return lead_bytes != 0; }
  const std::vector<Recipe::Pass>& passes() const { return variant.recipe.passes; }
};

/// Kernels of one pass that run side by side, or a single kernel of any kind. One of them may be
/// the lead, which is the work of one group: each group that reads it first makes its own copy.
using Stage = std::vector<Member>;

/// The groups that read a lead.
Dim led_groups(const Stage& stage);

struct LaunchSource {
  KernelSource source;
  Recipe recipe;
  std::vector<std::size_t> members;  ///< Their places in the chain, in the order of the recipe.
};

/// One launch for them all. The groups of a stage wait until all the groups before them have ended.
LaunchSource write_launch(std::span<Stage> stages);

}  // namespace tsrun::opencl

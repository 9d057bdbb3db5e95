#pragma once

#include "schedule/kernel.h"

namespace tsrun {

struct FusionOptions {
  /// Off, every primitive but a reshape is a kernel of its own.
  bool fuse = true;
  /// Keeps what is the same in every run out of the kernels that depend on feeds. That pays only
  /// if the program runs more than once.
  bool hoist_constants = false;
};

/// The roots, and the binders that no kernel of theirs waits for.
std::vector<ValueId> roots_with_binders(const Program& program);

/// Groups the live instructions into kernels, in an order in which they can run.
/// `device_of` has a number for each origin; a kernel stays within one.
std::vector<Kernel> fuse(const Program& program, const std::vector<int>& device_of,
                         const FusionOptions& options);

}  // namespace tsrun

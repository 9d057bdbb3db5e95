#pragma once

#include "schedule/region_builder.h"

namespace tsrun {

/// Where a product makes large images that only a pooling or depthwise convolution reads, the two
/// become one kernel, and the images never leave the cache.
void join_window_sources(const FusionState& state, std::vector<Kernel>& kernels);

}  // namespace tsrun

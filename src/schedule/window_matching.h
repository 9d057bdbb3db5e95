#pragma once

#include "schedule/region_builder.h"

// Finds convolutions and poolings among the primitives, for kernels that read the images in place.

namespace tsrun {

struct WindowMatch {
  BasicWindowGeometry<Dim> geometry;
  ValueId images;
  std::optional<ValueId> filter;  ///< Of a depthwise convolution.
  std::vector<ValueId> covers;
  bool is_transposed = false;  ///< The windows are the columns of the left operand.
};

/// If the rows of a product's left operand are float32 windows. `root` is what the kernel writes.
std::optional<WindowMatch> match_convolution(const FusionState& state, ValueId product,
                                             ValueId root);

/// If a reduction is a float32 depthwise convolution or maximum pooling.
std::optional<WindowMatch> match_window_reduction(const FusionState& state, ValueId reduction,
                                                  ValueId root);

}  // namespace tsrun

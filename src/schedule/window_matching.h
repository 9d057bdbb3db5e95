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

/// Whether a value is what a kernel puts beyond the edges of the images.
using IsPadding = std::function<bool(ValueId background)>;

/// If the rows of a product's left operand are windows. `root` is what the kernel writes.
std::optional<WindowMatch> match_convolution(const FusionState& state, ValueId left,
                                             const IsPadding& is_padding, ValueId root);

/// Makes the images an input of the kernel, and gives its number.
int add_images(FusionState& state, Kernel& kernel, const WindowMatch& match);

/// If a reduction is a float32 depthwise convolution or maximum pooling.
std::optional<WindowMatch> match_window_reduction(const FusionState& state, ValueId reduction,
                                                  ValueId root);

}  // namespace tsrun

#pragma once

#include "formats/export/target.h"
#include "formats/export/trials.h"

// Finds again the convolutions and poolings that ir/windows.cpp has spelled out.

namespace tsrun::exporting {

struct WindowMatch {
  WindowOp op;
  ValueId input;  ///< Without its padding.
  /// As [size..., channels / groups, filters] in row-major order, unless `is_by_group`.
  std::optional<ValueId> filter;
  /// The filter and the matched product have the group as their first axis.
  bool is_by_group = false;
  Sizes shape;  ///< Of the op's result: [batch, windows..., channels].
};

std::optional<WindowMatch> match_windows(const Trials& trials, ValueId id);

/// An Assemble that surrounds its second input with one scalar.
struct Padding {
  ValueId background;
  Sizes before;
  Sizes after;
};

std::optional<Padding> match_padding(const Trials& trials, ValueId id);

}  // namespace tsrun::exporting

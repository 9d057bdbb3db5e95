#pragma once

#include "tools/diff/divergence.h"

namespace tsrun {

/// Looks among the nodes that run first for the one after which a variable differs, and traces that
/// run. Nothing if the variables agree, or differ from the start.
std::optional<Divergence> trace_state(const Side& reference, const Side& candidate,
                                      const Limits& limits);

}  // namespace tsrun

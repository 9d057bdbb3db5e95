#pragma once

#include "tools/diff/divergence.h"

namespace tsrun {

/// Fetching every node would undo the fusion, and could hide the fault. So the candidate runs its
/// usual kernels, and each stored result is compared and then replaced by the reference's. Only
/// the nodes within the first wrong kernel are then fetched one by one.
///
/// `outputs` are the reference's results that the candidate misses, under the candidate's names.
/// Without any, there may be nothing to find.
std::optional<Divergence> trace_divergence(const Side& reference, const Side& candidate,
                                           const std::vector<NamedTensor>& outputs,
                                           const Limits& limits);

}  // namespace tsrun

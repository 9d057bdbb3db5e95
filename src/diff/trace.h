#pragma once

#include "diff/drift.h"
#include "diff/side.h"

namespace tsrun {

/// The first node at which the candidate leaves the reference, though its inputs agree.
struct Divergence {
  std::string node;  ///< As the candidate names it.
  Drift drift;
  /// No node is beyond the tolerance by itself. This one adds the most.
  bool is_gradual = false;
  /// If it is right when computed alone: the other nodes of its kernels.
  std::vector<std::string> fused_with;
  /// The constants and variables that it reads and that differ.
  std::vector<std::pair<std::string, Drift>> causes;
  /// Nodes just before it that the reference lacks, and that may be at fault instead.
  std::vector<std::string> unmatched;
  /// How many later nodes also diverge by themselves.
  std::int64_t others = 0;

  /// The reference's values, in the candidate's dtypes: of nodes to feed, and of this one.
  TensorsByName inputs;
  Tensor expected;
};

/// Fetching every node would undo the fusion, and could hide the fault. So the candidate runs its
/// usual kernels, and each stored result is compared and then replaced by the reference's. Only
/// the nodes within the first wrong kernel are then fetched one by one.
///
/// `outputs` are the reference's results that the candidate misses, under the candidate's names.
Divergence trace_divergence(const Side& reference, const Side& candidate,
                            const std::vector<NamedTensor>& outputs, const Limits& limits);

}  // namespace tsrun

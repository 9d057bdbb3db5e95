#pragma once

#include "tools/diff/drift.h"
#include "tools/diff/side.h"

namespace tsrun {

/// A part of the candidate that should show a difference by itself.
struct Extract {
  std::string node;
  Tensor expected;  ///< The reference's value, as it is.
  Tolerance tolerance;
  bool holds_dtype = false;  ///< The dtype is what differs.
  TensorsByName inputs;  ///< The reference's values for nodes to feed, in the candidate's dtypes.
  std::vector<std::string> done;  ///< The nodes that have run, and left the state it starts from.
  std::vector<std::string> run;   ///< Those that it runs itself.
};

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
  /// If it happens before the outputs are fetched: the node that was being run.
  std::string during;
  /// If the drift is that of a variable which the node assigns: its name.
  std::string variable;
  /// The smallest first.
  std::vector<Extract> extracts;
};

}  // namespace tsrun

#pragma once

#include "tools/diff/side.h"

namespace tsrun {

struct AddedError {
  std::string node;  ///< As the reference names it.
  /// The distance from the reference's value, as a share of that value's length, when the node is
  /// computed from the reference's inputs.
  double added = 0;
  double total = 0;  ///< The same in an ordinary run, with all that comes before it.
};

/// For each node with floats that both have, in the order of running. It is the mean over `rows`,
/// which are feeds for the reference.
std::vector<AddedError> find_added_errors(const Side& reference, const Side& candidate,
                                          const std::vector<std::vector<Feed>>& rows);

}  // namespace tsrun

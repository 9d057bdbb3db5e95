#pragma once

#include <map>

#include "ir/program.h"

namespace tsrun {

/// How a node's value lies in a buffer of a plan.
struct StoredNode {
  std::string name;
  Shape shape;  ///< As stored.
  Ints order;   ///< The transposition that gives the node's value, if it takes one.

  Tensor from_stored(const Tensor& stored) const;
  Tensor to_stored(const Tensor& value) const;
};

/// By the value that would own the buffer. That includes the layers of a network whose channels the
/// plan keeps last.
std::multimap<ValueId, StoredNode> find_stored_nodes(const Program& program);

}  // namespace tsrun

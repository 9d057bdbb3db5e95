#pragma once

#include "ir/program.h"

namespace tsrun {

/// A float constant that a product, a convolution or an embedding reads.
struct ModelWeight {
  Tensor value;
  /// For each axis, whether it runs along the depth of the product or along a row of the table.
  std::vector<bool> is_depth;
  Origin reader;
};

/// Other constants, such as biases, masks and the angles of rotary positions, are not among them.
std::vector<ModelWeight> find_weights(const Program& program);

}  // namespace tsrun

#pragma once

#include "core/tensor.h"

namespace tsrun::batch {

/// A fetched value for some rows, one after another.
struct Result {
  std::string name;
  Tensor tensor;
  Shape row_shape;
  std::int64_t row_size;  ///< In elements.
  Labels labels;
};

using Results = std::vector<Result>;

}  // namespace tsrun::batch

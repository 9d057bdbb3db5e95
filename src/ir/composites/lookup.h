#pragma once

#include "ir/composites/inputs.h"

namespace tsrun::composite {

/// The int64 position of each element among the keys, which have its dtype. One that is not among
/// them gets the number of keys, or else is an error.
struct Lookup {
  Tensor keys;
  bool must_find = false;

  std::vector<Value> decompose(const Inputs& inputs) const;
};

}  // namespace tsrun::composite

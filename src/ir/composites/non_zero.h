#pragma once

#include "ir/composites/inputs.h"

namespace tsrun {
namespace composite {

/// The int64 positions of the true elements of a vector.
struct NonZero {
  static std::vector<Value> decompose(const Inputs& inputs);
};

}  // namespace composite

Value true_positions(Value mask);

}  // namespace tsrun

#pragma once

#include "ir/composites/inputs.h"

namespace tsrun::composite {

/// From the float32 decisions [rows, pairs] of a support vector machine to the probabilities [rows,
/// classes]. Each pair's first class has the probability 1 / (1 + exp(slope * decision + offset))
/// within that pair.
struct PairwiseCoupling {
  std::int64_t classes;
  std::vector<float> slopes;
  std::vector<float> offsets;

  std::vector<Value> decompose(const Inputs& inputs) const;
};

}  // namespace tsrun::composite

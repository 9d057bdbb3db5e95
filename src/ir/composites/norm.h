#pragma once

#include "ir/composites/inputs.h"

namespace tsrun::composite {

/// Layer normalisation, or if it does not centre, RMS normalisation. The inputs are x, and perhaps
/// a scale and an offset that broadcast to it.
struct Norm {
  Ints axes;  ///< Sorted.
  double epsilon;
  bool centres;

  std::vector<Value> decompose(const Inputs& inputs) const;
};

}  // namespace tsrun::composite

#pragma once

#include "ir/composites/inputs.h"

namespace tsrun {
namespace composite {

/// exp(x - max(x)) over its sum along an axis, or the logarithm of that.
struct Softmax {
  std::int64_t axis;
  bool is_log = false;

  std::vector<Value> decompose(const Inputs& inputs) const;
};

}  // namespace composite

/// `x` less its maximum, which no softmax depends on.
Value below_maximum(Value x, std::int64_t axis);
Value softmax(Value x, std::int64_t axis);
Value log_softmax(Value x, std::int64_t axis);

}  // namespace tsrun

#include "ir/composites/norm.h"

#include "ir/formulas.h"

namespace tsrun::composite {

std::vector<Value> Norm::decompose(const Inputs& inputs) const {
  const Value x = centres ? *inputs[0] - mean(*inputs[0], axes) : *inputs[0];
  Value y = x * (1 / sqrt(mean(x * x, axes) + epsilon));
  if (inputs[1]) y = y * *inputs[1];
  if (inputs[2]) y = y + *inputs[2];
  return {y};
}

}  // namespace tsrun::composite

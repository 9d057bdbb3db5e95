#include "ir/composites/softmax.h"

#include "ir/composites.h"

namespace tsrun {

std::vector<Value> composite::Softmax::decompose(const Inputs& inputs) const {
  const Value shifted = below_maximum(*inputs[0], axis);
  const Value powers = exp(shifted);
  const Value total = sum(powers, {axis}, true);
  return {is_log ? shifted - log(total) : powers / total};
}

Value below_maximum(Value x, std::int64_t axis) {
  return x - stop_gradient(reduce(Reduction::Max, x, {axis}, true));
}

Value softmax(Value x, std::int64_t axis) {
  return emit_composite({composite::Softmax{axis}}, {x})[0];
}

Value log_softmax(Value x, std::int64_t axis) {
  return emit_composite({composite::Softmax{axis, true}}, {x})[0];
}

}  // namespace tsrun

#pragma once

#include "ir/builder.h"

// Formulas that several groups of ops share. `axes` are sorted, and stay with size 1.

namespace tsrun {

/// Of integers and bools it is float32.
inline Value mean(Value x, const Ints& axes) {
  return sum(is_float(x.dtype()) ? x : cast(x, DType::Float32), axes, true) /
         element_count(permuted(x.shape(), axes));
}

inline Value variance(Value x, const Ints& axes) {
  const Value deviation = x - mean(x, axes);
  return mean(deviation * deviation, axes);
}

/// `x` less its maximum, which no softmax depends on.
inline Value below_maximum(Value x, std::int64_t axis) {
  return x - stop_gradient(reduce(Reduction::Max, x, {axis}, true));
}

inline Value softmax(Value x, std::int64_t axis) {
  const Value weights = exp(below_maximum(x, axis));
  return weights / sum(weights, {axis}, true);
}

inline Value log_softmax(Value x, std::int64_t axis) {
  const Value shifted = below_maximum(x, axis);
  return shifted - log(sum(exp(shifted), {axis}, true));
}

/// max(x, 0) + log1p(exp(-|x|)), which cannot overflow.
inline Value softplus(Value x) {
  const Value is_positive = x > 0;
  const Value tail = map(Scalar::Log1p, {exp(select(is_positive, -x, x))});
  return select(is_positive, x + tail, tail);
}

/// `x` without those axes, which have size 1.
inline Value drop_axes(Value x, const Ints& axes) {
  Dims shape = x.shape();
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) shape.erase(shape.begin() + *axis);
  return reshape(x, std::move(shape));
}

}  // namespace tsrun

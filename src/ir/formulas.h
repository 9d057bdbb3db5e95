#pragma once

#include "ir/builder.h"

// Formulas that ops and composites share. `axes` are sorted, and stay with size 1.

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

inline Value relu(Value x) { return maximum(scalar_like(x, 0), x); }

inline Value elu(Value x, double alpha) {
  return select(x < 0, map(Scalar::Expm1, {minimum(x, 0)}) * alpha, x);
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

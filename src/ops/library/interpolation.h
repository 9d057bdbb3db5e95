#pragma once

#include "ir/builder.h"

namespace tsrun {

/// Works out now what is the same in every run, so that a device needs no float64 for it.
inline Value as_table(Value x) {
  Builder& builder = x.builder();
  return builder.is_constant(x) ? builder.constant(builder.read(x)) : x;
}

/// Keys' cubic convolution kernel within one pixel of its centre, and between one and two. `T` is a
/// number or a Value.
template <class T>
T near_cubic(T distance, double a) {
  return (distance * (a + 2) - (a + 3)) * distance * distance + 1;
}

template <class T>
T far_cubic(T distance, double a) {
  return ((distance - 5) * distance + 8) * distance * a - 4 * a;
}

}  // namespace tsrun

#pragma once

namespace tsrun {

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

inline double cubic_weight(double distance, double a) {
  return distance <= 1 ? near_cubic(distance, a) : distance < 2 ? far_cubic(distance, a) : 0;
}

}  // namespace tsrun

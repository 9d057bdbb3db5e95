#pragma once

#include <cmath>

#include "kernels/cpu/simd/float_tools.h"

// The float32 circular functions and their inverses.

namespace tsrun::cpu::TSRUN_ISA {

inline constexpr double pi = 3.141592653589793;

// The high part is short enough that its product with a count of half turns is exact, for angles
// up to the largest.
inline constexpr double pi_high = 0x1.921fb54p+1;
inline constexpr double pi_low = 0x1.10b4611a62633p-29;
inline constexpr float largest_angle = 0x1p23F;

/// sin(x - half_turns * pi), negated where `count` is odd. That angle must be within pi / 2.
inline Doubles reduced_sin(Doubles x, Doubles half_turns, Longs count) {
  const Doubles r =
      multiply_add(half_turns, splat(-pi_low), multiply_add(half_turns, splat(-pi_high), x));
  const Doubles p = polynomial(r * r, 0.9999999946849, -0.16666656682362, 0.0083330251012086,
                               -0.00019807415986745, 2.6018969160292e-06);
  return p * flip_sign(r, count << 63);
}

inline Doubles wide_sin(Doubles x) {
  const Nearest<Doubles> n = nearest(x, 1 / pi);
  return reduced_sin(x, n.value, n.low_bits);
}

inline Doubles wide_cos(Doubles x) {
  const Nearest<Doubles> n = nearest(x + pi / 2, 1 / pi);
  return reduced_sin(x, n.value - 0.5, n.low_bits);
}

/// Replaces the results for huge angles, whose reduction takes hundreds of digits of pi.
[[gnu::noinline]] inline Floats with_huge_angles(Floats x, Floats results,
                                                 double (*exact)(double)) {
  for (int i = 0; i < lanes<float>; ++i) {
    if (x[i] > largest_angle || x[i] < -largest_angle) results[i] = static_cast<float>(exact(x[i]));
  }
  return results;
}

template <class F>
[[gnu::always_inline]] inline Floats periodic(Floats x, const F& wide, double (*exact)(double)) {
  const Floats results = in_doubles(wide, x);
  if (any(magnitude(x) > largest_angle)) [[unlikely]]
    return with_huge_angles(x, results, exact);
  return results;
}

inline Floats sin(Floats x) { return periodic(x, wide_sin, std::sin); }
inline Floats cos(Floats x) { return periodic(x, wide_cos, std::cos); }

inline Floats tan(Floats x) {
  const auto wide = [](Doubles w) { return wide_sin(w) / wide_cos(w); };
  return periodic(x, wide, std::tan);
}

inline Doubles wide_atan2(Doubles y, Doubles x) {
  // A huge number stands in for infinity, and a tiny one for a zero x, so that the ratio exists.
  const Doubles rise = at_most(magnitude(y), 1e100);
  const Doubles run = at_least(at_most(magnitude(x), 1e100), 1e-100);
  const Doubles t = (rise > run ? run : rise) / (rise > run ? rise : run);
  const Doubles in_octant =
      t * polynomial(t * t, 0.99999999763061, -0.33333283641457, 0.19998266035204,
                     -0.14261933041239, 0.10942030333546, -0.083773144821902, 0.057552085464848,
                     -0.030804580637147, 0.01072693522196, -0.0017539281823497);
  const Doubles in_quadrant = rise > run ? pi / 2 - in_octant : in_octant;
  return flip_sign(flip_sign(run, sign_bit(x)) < 0 ? pi - in_quadrant : in_quadrant, sign_bit(y));
}

inline Floats atan2(Floats y, Floats x) { return in_doubles(wide_atan2, y, x); }
inline Floats atan(Floats x) { return atan2(x, splat(1.0F)); }

inline Floats asin(Floats x) {
  return in_doubles([](Doubles w) { return wide_atan2(w, square_root(1 - w * w)); }, x);
}

inline Floats acos(Floats x) {
  return in_doubles([](Doubles w) { return wide_atan2(square_root(1 - w * w), w); }, x);
}

}  // namespace tsrun::cpu::TSRUN_ISA

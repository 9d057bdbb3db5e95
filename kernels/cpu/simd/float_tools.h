#pragma once

#include "kernels/cpu/simd/vector.h"

// Building blocks of the math functions, for vectors of float and of double alike.

namespace tsrun::cpu::TSRUN_ISA {

template <class V>
using BitsFor = std::conditional_t<std::is_same_v<V, Floats>, Words, Longs>;

template <class V>
inline BitsFor<V> bits_of(V x) {
  return bits_as<BitsFor<V>>(x);
}

template <class V>
inline BitsFor<V> sign_bit(V x) {
  return bits_of(x) & bits_of(-V{});
}

template <class V>
inline V flip_sign(V x, BitsFor<V> sign) {
  return bits_as<V>(bits_of(x) ^ sign);
}

template <class V>
inline V magnitude(V x) {
  return bits_as<V>(bits_of(x) & ~bits_of(-V{}));
}

/// Keeps NaN.
template <class V>
inline V at_most(V x, Lane<V> limit) {
  return splat(limit) < x ? splat(limit) : x;
}

/// Keeps NaN.
template <class V>
inline V at_least(V x, Lane<V> limit) {
  return splat(limit) > x ? splat(limit) : x;
}

inline Doubles square_root(Doubles x) {
  for (int i = 0; i < lanes<double>; ++i) x[i] = __builtin_sqrt(x[i]);
  return x;
}

/// Coefficients come lowest power first. fit_polynomials.py finds them.
template <class V, class... Higher>
inline V polynomial(V x, Lane<V> lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(lowest);
  } else {
    return multiply_add(polynomial(x, higher...), x, splat(lowest));
  }
}

/// The integer nearest to a number that is far below 2 to the number of mantissa bits.
template <class V>
struct Nearest {
  V value;
  BitsFor<V> low_bits;  ///< The integer, in two's complement, in the lowest bits.
};

/// Rounds x * factor. Adding a large number pushes the fraction out of the mantissa.
template <class V>
inline Nearest<V> nearest(V x, Lane<V> factor) {
  const V large = splat<Lane<V>>(std::is_same_v<V, Floats> ? 0x1.8p23 : 0x1.8p52);
  const V sum = multiply_add(x, splat(factor), large);
  return {sum - large, bits_of(sum)};
}

/// Calls `f` with the arguments as doubles. Their spare digits and range absorb the cancellation
/// and overflow of textbook formulas, so the "wide" functions need only about nine good digits.
template <class F, class... Arguments>
[[gnu::always_inline]] inline Floats in_doubles(const F& f, Arguments... arguments) {
  return join(narrow(f(widen(lower_half(arguments))...)),
              narrow(f(widen(upper_half(arguments))...)));
}

/// maximum() and minimum() for each lane.
#if TSRUN_VECTOR_BYTES == 64 && defined(__AVX512F__)
inline Floats larger(Floats a, Floats b) {
  return _mm512_mask_max_ps(a, _mm512_cmp_ps_mask(a, a, _CMP_ORD_Q), a, b);
}
inline Floats smaller(Floats a, Floats b) {
  return _mm512_mask_min_ps(a, _mm512_cmp_ps_mask(a, a, _CMP_ORD_Q), a, b);
}
#else
inline Floats larger(Floats a, Floats b) { return is_nan_lane(a) ? a : a > b ? a : b; }
inline Floats smaller(Floats a, Floats b) { return is_nan_lane(a) ? a : a < b ? a : b; }
#endif

}  // namespace tsrun::cpu::TSRUN_ISA

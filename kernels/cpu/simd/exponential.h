#pragma once

#include "kernels/cpu/simd/float_tools.h"

// The float32 exponential and logarithm, and the functions made from them. Where a function has a
// short way for ordinary arguments, that gives them the same bits as the long way does.

namespace tsrun::cpu::TSRUN_ISA {  /// For the maximum that a softmax subtracts. A NaN may be
                                   /// missed, since it spoils the sum anyway.
inline constexpr auto larger_score = [](auto a, auto b) { return a > b ? a : b; };

// The high part is short enough that its product with an exponent is exact.
inline constexpr float ln2_high = 0x1.62e4p-1F;
inline constexpr float ln2_low = 0x1.7f7d1cp-20F;
inline constexpr double ln2 = 0.6931471805599453;

/// exp(x) as 2^n * (1 + fraction), for |x| up to about 170.
struct SplitExp {
  Nearest<Floats> n;
  Floats fraction;
};

/// For |r| up to ln(2) / 2.
inline Floats expm1_near_zero(Floats r) {
  const Floats p =
      polynomial(r, 0.49999997F, 0.166665465F, 0.0416674353F, 0.00836625881F, 0.00138706458F);
  return multiply_add(p, r * r, r);
}

inline SplitExp split_exp(Floats x) {
  const Nearest<Floats> n = nearest(x, 1 / ln2);
  const Floats r =
      multiply_add(n.value, splat(-ln2_low), multiply_add(n.value, splat(-ln2_high), x));
  return {n, expm1_near_zero(r)};
}

/// For n from -126 to 127, in the low bits.
inline Floats power_of_two(Words n) { return bits_as<Floats>((n << 23) + bits_of(splat(1.0F))); }

/// Below this, exp() rounds to zero.
inline constexpr float vanishing = -104;

inline Floats exp_of_any(Floats x) {
  const auto [n, fraction] = split_exp(at_least(at_most(x, 89), vanishing));
  // Two steps reach infinity and the subnormals. Zero comes from a mask, as underflow can be slow.
  const Floats first_scale = x < vanishing ? Floats{} : power_of_two(n.low_bits >> 1);
  return (fraction + 1) * first_scale * power_of_two(n.low_bits - (n.low_bits >> 1));
}

#if TSRUN_VECTOR_BYTES == 64 && defined(__AVX512F__)
/// Right up to 89, since one instruction scales by any power of two.
inline Floats exp_of_negative(Floats x) {
  const auto [n, fraction] = split_exp(x);
  return _mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(x, splat(vanishing), _CMP_NLT_UQ), fraction + 1,
                                n.value);
}

inline Floats exp(Floats x) { return exp_of_negative(at_most(x, 89)); }
#else
inline Floats exp(Floats x) {
  if (any(magnitude(x) > 86)) [[unlikely]]
    return exp_of_any(x);
  const auto [n, fraction] = split_exp(x);
  return (fraction + 1) * power_of_two(n.low_bits);
}

inline Floats exp_of_negative(Floats x) { return exp(x); }
#endif

/// For |x| up to 88. Zero loses its sign.
inline Floats expm1_of_moderate(Floats x) {
  const auto [n, fraction] = split_exp(x);
  const Floats scale = power_of_two(n.low_bits);
  return multiply_add(fraction, scale, scale - 1);
}

inline Floats expm1(Floats x) {
  const Floats moderate = x == 0 ? x : expm1_of_moderate(at_least(x, -20));
  return any(x > 80) ? (x > 80 ? exp_of_any(x) : moderate) : moderate;
}

inline Floats sigmoid(Floats x) {
  const Floats small = exp_of_negative(-magnitude(x));
  return (x < 0 ? small : splat(1.0F)) / (small + 1);
}

inline Floats tanh(Floats x) {
  const Floats e = expm1_of_moderate(at_most(magnitude(x), 10) * 2);
  return flip_sign(e / (e + 2), sign_bit(x));
}

/// 1 - erf(x) is exp(-t), for a t that a polynomial follows well.
inline Floats erf(Floats x) {
  const Floats a = at_most(magnitude(x), 4);
  const Floats p =
      polynomial(a, 0.128379166F, 0.636619568F, 0.102776304F, -0.0191478226F, -0.000169503386F,
                 0.00167567364F, -0.000637360383F, 0.00011885992F, -9.38773064e-06F);
  return flip_sign(magnitude(expm1_of_moderate(-multiply_add(p, a, a))), sign_bit(x));
}

/// log(x * 2^shift), for a positive, finite, normal x.
inline Floats log_of_normal(Floats x, Ints shift = Ints{}) {
  // x is 2^exponent * (1 + f), with 1 + f between the roots of a half and of two.
  const Ints exponent = bits_as<Ints>(bits_of(x) - bits_of(splat(0.70710678F))) >> 23;
  const Floats f = bits_as<Floats>(bits_of(x) - (bits_as<Words>(exponent) << 23)) - 1;
  const Floats p = polynomial(f, -0.499999911F, 0.333339483F, -0.250017822F, 0.199621335F,
                              -0.165700614F, 0.14917165F, -0.143101022F, 0.0873971432F);
  const Floats n = __builtin_convertvector(exponent + shift, Floats);
  return multiply_add(n, splat(ln2_high), multiply_add(p, f * f, n * ln2_low) + f);
}

/// `ordinary` where x is positive and finite, and elsewhere what any logarithm gives.
template <class V>
inline V with_log_limits(V x, V ordinary) {
  const V of_positive = x < infinity ? ordinary : x;
  const V of_other = x == 0 ? splat<Lane<V>>(-infinity) : splat<Lane<V>>(not_a_number);
  return x > 0 ? of_positive : of_other;
}

inline Floats log(Floats x) {
  constexpr float least_normal = 0x1p-126F;
  if (!any(~((x >= least_normal) & (x < infinity)))) [[likely]]
    return log_of_normal(x);
  const Ints is_subnormal = x < least_normal;
  return with_log_limits(x, log_of_normal(is_subnormal ? x * 0x1p24F : x, is_subnormal & -24));
}

inline Floats log1p(Floats x) {
  const Floats sum = x + 1;
  const Floats lost_in_sum = x - (sum - 1);
  return x == 0 ? x : with_log_limits(sum, log_of_normal(sum) + lost_in_sum / sum);
}

/// Levels off beyond the range of float.
inline Doubles wide_exp2(Doubles x) {
  const Doubles limited = at_least(at_most(x, 200), -200);
  const Nearest<Doubles> n = nearest(limited, 1);
  const Doubles p =
      polynomial(limited - n.value, 1.0, 0.69314718058157, 0.24022650920052, 0.055504107275955,
                 0.0096180570370131, 0.001333366945326, 0.00015461329894473, 1.5252719357726e-05);
  return p * bits_as<Doubles>((n.low_bits << 52) + bits_of(splat(1.0)));
}

/// Has eleven good digits, since pow multiplies the error.
inline Doubles wide_log2(Doubles x) {
  const Longs one = bits_of(splat(1.0));
  const Longs biased_exponent = (bits_of(x) + (one - bits_of(splat(0.70710678)))) >> 52;
  const Doubles m = bits_as<Doubles>(bits_of(x) - (biased_exponent << 52) + one);
  const Doubles exponent =
      bits_as<Doubles>(biased_exponent | bits_of(splat(0x1p52))) - (0x1p52 + 1023);
  const Doubles z = (m - 1) / (m + 1);
  const Doubles p = polynomial(z * z, 2.8853900817902, 0.96179667317196, 0.5770836195927,
                               0.41167052449306, 0.34077266899969);
  return with_log_limits(x, multiply_add(p, z, exponent));
}

inline Floats pow(Floats x, Floats y) {
  const Floats size =
      in_doubles([](Doubles a, Doubles b) { return wide_exp2(wide_log2(a) * b); }, magnitude(x), y);
  // Every float from 2^24 up is an even integer.
  const Floats reduced_y = magnitude(y) < 0x1p24F ? y : Floats{};
  const Ints whole_y = __builtin_convertvector(reduced_y, Ints);
  const Ints is_fraction = __builtin_convertvector(whole_y, Floats) != reduced_y;
  const Words sign = sign_bit(x) & bits_as<Words>(whole_y & ~is_fraction) << 31;
  const Ints is_complex = is_fraction & (x < 0) & (x > -infinity);
  const Ints is_one = (y == 0) | (x == 1) | ((x == -1) & (magnitude(y) == infinity));
  return is_one ? splat(1.0F) : is_complex ? splat(not_a_number) : flip_sign(size, sign);
}

inline Floats erfc(Floats x) {
  const auto wide = [](Doubles w) {
    const Doubles a = at_most(magnitude(w), 10.5);
    const Doubles t = 2 / (a + 2);
    const Doubles p =
        polynomial(t, 0.28208918660871, 0.28223682066833, 0.24533586801853, 0.18470084519942,
                   0.058089005211625, 0.027801606805188, -0.0099023626653312, -0.30226717448051,
                   0.38989498994512, -0.19429642987307, 0.03631764820312);
    const Doubles tail = wide_exp2(a * a * (-1 / ln2)) * t * p;
    return w < 0 ? 2 - tail : tail;
  };
  return in_doubles(wide, x);
}

/// An odd function with a slope of 1 at zero, given its `wide` form for positive arguments. Near
/// zero, where that form would cancel, the function rounds to x itself.
template <class F>
[[gnu::always_inline]] inline Floats odd_function(Floats x, const F& wide) {
  const Floats a = magnitude(x);
  return a < 0x1p-13F ? x : flip_sign(in_doubles(wide, a), sign_bit(x));
}

inline Floats sinh(Floats x) {
  return odd_function(x, [](Doubles a) {
    const Doubles e = wide_exp2(a * (1 / ln2));
    return (e - 1 / e) * 0.5;
  });
}

inline Floats cosh(Floats x) {
  const auto wide = [](Doubles w) {
    const Doubles e = wide_exp2(w * (1 / ln2));
    return (e + 1 / e) * 0.5;
  };
  return in_doubles(wide, x);
}

inline Floats asinh(Floats x) {
  return odd_function(x, [](Doubles a) { return wide_log2(a + square_root(a * a + 1)) * ln2; });
}

inline Floats acosh(Floats x) {
  const auto wide = [](Doubles w) { return wide_log2(w + square_root(w * w - 1)) * ln2; };
  return x < 1 ? splat(not_a_number) : in_doubles(wide, x);
}

inline Floats atanh(Floats x) {
  return odd_function(x, [](Doubles a) { return wide_log2((1 + a) / (1 - a)) * (ln2 / 2); });
}

}  // namespace tsrun::cpu::TSRUN_ISA

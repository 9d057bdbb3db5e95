#pragma once

#include "core/half.h"
#include "kernels/cpu/simd/float_tools.h"

// Conversions between a vector of floats and as many elements of a narrower type. They mean what
// Scalar::Cast does.

namespace tsrun::cpu::TSRUN_ISA {

/// As many as a vector has floats.
template <class T>
using Narrow = Vector<T, lanes<float> * sizeof(T)>;

template <class T>
inline Narrow<T> load_narrow(const void* from) {
  return load<sizeof(Narrow<T>)>(static_cast<const T*>(from));
}

// GCC 12 converts between widths lane by lane, unless it is told the instruction.
#if TSRUN_VECTOR_BYTES == 64 && defined(__AVX512F__)
constexpr __mmask16 all_lanes = 0xffff;  // The unmasked forms draw a false warning.
inline Ints extend(Narrow<std::uint8_t> x) {
  return bits_as<Ints>(_mm512_maskz_cvtepu8_epi32(all_lanes, bits_as<__m128i>(x)));
}
inline Ints extend(Narrow<std::int8_t> x) {
  return bits_as<Ints>(_mm512_maskz_cvtepi8_epi32(all_lanes, bits_as<__m128i>(x)));
}
inline Ints extend(Narrow<std::uint16_t> x) {
  return bits_as<Ints>(_mm512_maskz_cvtepu16_epi32(all_lanes, bits_as<__m256i>(x)));
}
inline Narrow<std::uint8_t> low_bytes(Ints x) {
  return bits_as<Narrow<std::uint8_t>>(_mm512_maskz_cvtepi32_epi8(all_lanes, bits_as<__m512i>(x)));
}
inline Floats from_float16(Narrow<std::uint16_t> x) {
  return _mm512_maskz_cvtph_ps(all_lanes, bits_as<__m256i>(x));
}
inline Narrow<std::uint16_t> as_float16(Floats x) {
  return bits_as<Narrow<std::uint16_t>>(
      _mm512_maskz_cvtps_ph(all_lanes, x, _MM_FROUND_TO_NEAREST_INT));
}
inline Floats round_to_even(Floats x) {
  return _mm512_maskz_roundscale_ps(all_lanes, x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
#elif TSRUN_VECTOR_BYTES == 32
inline Ints extend(Narrow<std::uint8_t> x) {
  return bits_as<Ints>(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(bits_as<std::int64_t>(x))));
}
inline Ints extend(Narrow<std::int8_t> x) {
  return bits_as<Ints>(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(bits_as<std::int64_t>(x))));
}
inline Ints extend(Narrow<std::uint16_t> x) {
  return bits_as<Ints>(_mm256_cvtepu16_epi32(bits_as<__m128i>(x)));
}
inline Narrow<std::uint8_t> low_bytes(Ints x) {
  const auto picked =
      bits_as<Ints>(_mm256_shuffle_epi8(bits_as<__m256i>(x), _mm256_set1_epi32(0x0c080400)));
  return bits_as<Narrow<std::uint8_t>>(__builtin_shufflevector(picked, picked, 0, 4));
}
inline Floats from_float16(Narrow<std::uint16_t> x) { return _mm256_cvtph_ps(bits_as<__m128i>(x)); }
inline Narrow<std::uint16_t> as_float16(Floats x) {
  return bits_as<Narrow<std::uint16_t>>(_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}
inline Floats round_to_even(Floats x) {
  return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
#else
template <class V>
inline Ints extend(V x) {
  return __builtin_convertvector(x, Ints);
}
inline Narrow<std::uint8_t> low_bytes(Ints x) {
  return __builtin_convertvector(x, Narrow<std::uint8_t>);
}
#if defined(__aarch64__)
inline Floats from_float16(Narrow<std::uint16_t> x) {
  return vcvt_f32_f16(bits_as<float16x4_t>(x));
}
inline Narrow<std::uint16_t> as_float16(Floats x) {
  return bits_as<Narrow<std::uint16_t>>(vcvt_f16_f32(x));
}
inline Floats round_to_even(Floats x) { return vrndnq_f32(x); }
#else
inline Floats from_float16(Narrow<std::uint16_t> x) {
  Floats wide{};
  for (int i = 0; i < lanes<float>; ++i) wide[i] = to_float(Float16{x[i]});
  return wide;
}
inline Narrow<std::uint16_t> as_float16(Floats x) {
  Narrow<std::uint16_t> bits{};
  for (int i = 0; i < lanes<float>; ++i) bits[i] = to_float16(x[i]).bits;
  return bits;
}
inline Floats round_to_even(Floats x) {
  const Floats size = magnitude(x);
  return size < 0x1p23F ? flip_sign(size + 0x1p23F - 0x1p23F, sign_bit(x)) : x;
}
#endif
#endif

inline Floats to_floats(Ints x) { return __builtin_convertvector(x, Floats); }

/// Halves go to even. What is below the range of int32 gives its lowest number.
inline Ints nearest_integers(Floats x) {
#if TSRUN_VECTOR_BYTES == 64 && defined(__AVX512F__)
  return bits_as<Ints>(_mm512_maskz_cvtps_epi32(all_lanes, x));
#elif TSRUN_VECTOR_BYTES == 32
  return bits_as<Ints>(_mm256_cvtps_epi32(x));
#else
  return __builtin_convertvector(round_to_even(x > -0x1p31F ? x : splat(-0x1p31F)), Ints);
#endif
}

inline Floats from_bfloat16(Narrow<std::uint16_t> x) {
  return bits_as<Floats>(bits_as<Words>(extend(x)) << 16);
}

inline Narrow<std::uint16_t> as_bfloat16(Floats x) {
  const Words bits = bits_of(x);
  const Words rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  return __builtin_convertvector(is_nan_lane(x) ? bits >> 16 | 0x40 : rounded,
                                 Narrow<std::uint16_t>);
}

/// Truncates and saturates. NaN gives 0.
template <class T>
inline Ints saturated(Floats x) {
  constexpr float lowest = std::numeric_limits<T>::min();
  constexpr float highest = std::numeric_limits<T>::max();
  if constexpr (lowest < 0) x = is_nan_lane(x) ? Floats{} : x;
  x = x > lowest ? x : splat(lowest);
  return __builtin_convertvector(x < highest ? x : splat(highest), Ints);
}

/// T is float, int32, an 8-bit integer or a 16-bit float.
template <class T>
inline Floats load_floats(const T* from) {
  if constexpr (std::is_same_v<T, float>) {
    return load(from);
  } else if constexpr (std::is_same_v<T, std::int32_t>) {
    return to_floats(load(from));
  } else if constexpr (std::is_same_v<T, Float16>) {
    return from_float16(load_narrow<std::uint16_t>(from));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return from_bfloat16(load_narrow<std::uint16_t>(from));
  } else {
    return to_floats(extend(load_narrow<T>(from)));
  }
}

/// T is float, an 8-bit integer or a 16-bit float.
template <class T>
inline void store_floats(T* to, Floats x) {
  if constexpr (std::is_same_v<T, float>) {
    store(to, x);
  } else if constexpr (std::is_same_v<T, Float16>) {
    store(to, as_float16(x));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    store(to, as_bfloat16(x));
  } else {
    store(to, low_bytes(saturated<T>(x)));
  }
}

/// To a narrower type and back.
template <class T>
inline Floats round_trip(Floats x) {
  if constexpr (std::is_same_v<T, Float16>) {
    return from_float16(as_float16(x));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return from_bfloat16(as_bfloat16(x));
  } else {
    return to_floats(saturated<T>(x));
  }
}

}  // namespace tsrun::cpu::TSRUN_ISA

#pragma once

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

// The compiler's vector extensions, and the few operations that they lack.
//
// This folder is compiled once for each instruction set, into the namespace TSRUN_ISA. It may use
// inline functions from elsewhere only if they are always inlined: the linker keeps just one copy
// of such a function, and might pick one that this processor cannot run.

namespace tsrun::cpu::TSRUN_ISA {

inline constexpr int vector_bytes = TSRUN_VECTOR_BYTES;
#if TSRUN_VECTOR_BYTES == 64 || defined(__aarch64__)
inline constexpr int vector_registers = 32;
#else
inline constexpr int vector_registers = 16;
#endif

template <class T, int Bytes>
struct VectorType {
  using Type [[gnu::vector_size(Bytes)]] = T;
};

template <class T, int Bytes = vector_bytes>
using Vector = typename VectorType<T, Bytes>::Type;

template <class T>
inline constexpr int lanes = vector_bytes / static_cast<int>(sizeof(T));
inline constexpr std::int64_t float_lanes = lanes<float>;

template <class V>
using Lane = std::remove_cvref_t<decltype(std::declval<V>()[0])>;

using Floats = Vector<float>;
using Doubles = Vector<double>;
using Ints = Vector<std::int32_t>;
using Words = Vector<std::uint32_t>;
using Longs = Vector<std::uint64_t>;

inline constexpr float infinity = std::numeric_limits<float>::infinity();
inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

template <class To, class From>
inline To bits_as(From x) {
  return __builtin_bit_cast(To, x);
}

/// Subtracting zero changes nothing, not even -0.
template <class T>
inline Vector<T> splat(T x) {
  return x - Vector<T>{};
}

template <int Bytes = vector_bytes, class T>
inline Vector<T, Bytes> load(const T* from) {
  Vector<T, Bytes> v;
  __builtin_memcpy(&v, from, Bytes);
  return v;
}

/// From bytes that need not be aligned for any wider type.
template <class V>
inline V load_as(const void* from) {
  V v;
  __builtin_memcpy(&v, from, sizeof(V));
  return v;
}

template <class V>
inline void store(void* to, V v) {
  __builtin_memcpy(to, &v, sizeof(V));
}

/// Moves only the first lanes of vectors of 4- or 8-byte elements. The others load as zero.
template <class T>
class FirstLanes {
 public:
#if TSRUN_VECTOR_BYTES == 64 && defined(__AVX512F__)
  explicit FirstLanes(int count) : mask_((1U << (count * sizeof(T) / 4)) - 1) {}
  Vector<T> load(const T* from) const {
    return bits_as<Vector<T>>(_mm512_maskz_loadu_ps(mask_, from));
  }
  void store(T* to, Vector<T> v) const { _mm512_mask_storeu_ps(to, mask_, bits_as<__m512>(v)); }

 private:
  __mmask16 mask_;
#elif TSRUN_VECTOR_BYTES == 32
  explicit FirstLanes(int count)
      : mask_(bits_as<__m256i>(Ints{0, 1, 2, 3, 4, 5, 6, 7} <
                               count * static_cast<int>(sizeof(T) / 4))) {}
  Vector<T> load(const T* from) const {
    return bits_as<Vector<T>>(_mm256_maskload_ps(reinterpret_cast<const float*>(from), mask_));
  }
  void store(T* to, Vector<T> v) const {
    _mm256_maskstore_ps(reinterpret_cast<float*>(to), mask_, bits_as<__m256>(v));
  }

 private:
  __m256i mask_;
#else
  explicit FirstLanes(int count) : count_(count) {}
  Vector<T> load(const T* from) const {
    Vector<T> v{};
    for (int i = 0; i < lanes<T>; ++i) v[i] = i < count_ ? from[i] : T{};
    return v;
  }
  void store(T* to, Vector<T> v) const {
    for (int i = 0; i < lanes<T>; ++i) {
      if (i < count_) to[i] = v[i];
    }
  }

 private:
  int count_;
#endif
};

/// a * b + c, rounded once where the instruction set can.
template <class V>
inline V multiply_add(V a, V b, V c) {
  return a * b + c;
}

#if TSRUN_VECTOR_BYTES == 64 && defined(__AVX512F__)
inline Floats multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
inline Doubles multiply_add(Doubles a, Doubles b, Doubles c) { return _mm512_fmadd_pd(a, b, c); }
#elif TSRUN_VECTOR_BYTES == 32
inline Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
inline Doubles multiply_add(Doubles a, Doubles b, Doubles c) { return _mm256_fmadd_pd(a, b, c); }
#elif defined(__aarch64__)
inline Floats multiply_add(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
inline Doubles multiply_add(Doubles a, Doubles b, Doubles c) { return vfmaq_f64(c, a, b); }
#endif

template <class V>
inline auto is_nan_lane(V x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

/// A bit for each 4-byte lane, which is set if a comparison held there.
template <class Mask>
inline unsigned lane_bits(Mask mask) {
#if TSRUN_VECTOR_BYTES == 64 && defined(__AVX512F__)
  return _mm512_movepi32_mask(bits_as<__m512i>(mask));
#elif TSRUN_VECTOR_BYTES == 32
  return _mm256_movemask_ps(bits_as<__m256>(mask));
#elif TSRUN_VECTOR_BYTES == 16 && defined(__x86_64__)
  return _mm_movemask_ps(bits_as<__m128>(mask));
#else
  unsigned bits = 0;
  for (int i = 0; i < lanes<float>; ++i) bits |= (bits_as<Words>(mask)[i] & 1U) << i;
  return bits;
#endif
}

/// Whether a comparison held in any lane.
template <class Mask>
inline bool any(Mask mask) {
#if defined(__x86_64__)
  return lane_bits(mask) != 0;
#else
  std::uint64_t all = 0;
  for (int i = 0; i < lanes<std::uint64_t>; ++i) all |= bits_as<Longs>(mask)[i];
  return all != 0;
#endif
}

/// As many floats as there are lanes of double.
using HalfFloats = Vector<float, vector_bytes / 2>;

/// GCC converts in two halves unless it is told the instruction.
inline Doubles widen(HalfFloats x) {
#if TSRUN_VECTOR_BYTES == 64 && defined(__AVX512F__)
  return _mm512_maskz_cvtps_pd(0xff, x);
#elif TSRUN_VECTOR_BYTES == 32
  return _mm256_cvtps_pd(x);
#else
  return __builtin_convertvector(x, Doubles);
#endif
}

inline HalfFloats narrow(Doubles x) { return __builtin_convertvector(x, HalfFloats); }

template <auto Source, class V, int... I>
inline auto shuffle_lanes(V a, V b, std::integer_sequence<int, I...>) {
  return __builtin_shufflevector(a, b, Source(I)...);
}

/// Lane i of the result is lane `Source(i)` of `a` followed by `b`.
template <int Count, auto Source, class V>
inline auto shuffle(V a, V b) {
  return shuffle_lanes<Source>(a, b, std::make_integer_sequence<int, Count>{});
}

template <int First>
constexpr int counting_from(int lane) {
  return First + lane;
}

template <class V>
inline constexpr int lanes_in = sizeof(V) / sizeof(Lane<V>);

template <class V>
inline auto lower_half(V v) {
  return shuffle<lanes_in<V> / 2, counting_from<0>>(v, v);
}

template <class V>
inline auto upper_half(V v) {
  return shuffle<lanes_in<V> / 2, counting_from<lanes_in<V> / 2>>(v, v);
}

template <class V>
inline auto join(V lower, V upper) {
  return shuffle<lanes_in<V> * 2, counting_from<0>>(lower, upper);
}

/// Combines the lanes of `v` as a tree.
template <class V, class Combine>
Lane<V> across_lanes(V v, const Combine& combine) {
  if constexpr (lanes_in<V> == 2) {
    return combine(v[0], v[1]);
  } else {
    return across_lanes(combine(lower_half(v), upper_half(v)), combine);
  }
}

}  // namespace tsrun::cpu::TSRUN_ISA

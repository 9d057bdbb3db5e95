#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/scalar.h"

// Functions of single elements, and loops over them that the compiler vectorises.

namespace tsrun::cpu::TSRUN_ISA {

/// A bool as the byte that holds it, 0 or 1. Loops over `bool` itself do not vectorise.
using Flag = std::uint8_t;

template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, Flag, T>;

/// The unsigned integer as wide as `T`.
template <class T>
using BitsOf = std::conditional_t<
    sizeof(T) == 1, std::uint8_t,
    std::conditional_t<sizeof(T) == 2, std::uint16_t,
                       std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>>;

/// Where the sign makes no difference to the bits, signed integers share the unsigned code, which
/// also wraps.
template <class T>
using Signless = std::conditional_t<std::is_integral_v<T>, BitsOf<T>, T>;

template <class T>
inline bool is_nan(T x) {
  if constexpr (std::is_floating_point_v<T>) return __builtin_isnan(x);
  return false;
}

template <class T>
inline T add(T a, T b) {
  return a + b;
}

/// The 1U keeps 16-bit operands from being promoted to int, which could overflow.
template <class T>
inline T multiply(T a, T b) {
  return 1U * a * b;
}

template <class T>
inline T maximum(T a, T b) {
  const T larger = a > b ? a : b;
  return is_nan(a) ? a : larger;
}

template <class T>
inline T minimum(T a, T b) {
  const T smaller = a < b ? a : b;
  return is_nan(a) ? a : smaller;
}

/// A MapLoop of `F(T)`.
template <class T, auto F>
Fault unary_loop(void* __restrict out, const void* a, const void*, const void*, std::size_t count) {
  auto* results = static_cast<decltype(F(T{}))*>(out);
  const auto* x = static_cast<const T*>(a);
  for (std::size_t i = 0; i < count; ++i) results[i] = F(x[i]);
  return Fault::None;
}

/// A MapLoop of `F(T, T)`.
template <class T, auto F>
Fault binary_loop(void* __restrict out, const void* a, const void* b, const void*,
                  std::size_t count) {
  auto* results = static_cast<decltype(F(T{}, T{}))*>(out);
  const auto* x = static_cast<const T*>(a);
  const auto* y = static_cast<const T*>(b);
  for (std::size_t i = 0; i < count; ++i) results[i] = F(x[i], y[i]);
  return Fault::None;
}

}  // namespace tsrun::cpu::TSRUN_ISA

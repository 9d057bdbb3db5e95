#pragma once

#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "core/half.h"

// Converting one element, for every element type but StringRef.

namespace tsrun {

template <class T>
concept HalfElement = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

template <class T>
concept FloatElement = HalfElement<T> || std::is_floating_point_v<T>;

/// The element as a built-in number.
template <class T>
auto as_builtin(T element) {
  if constexpr (HalfElement<T>) {
    return to_float(element);
  } else {
    return +element;
  }
}

/// Rounds an inexact value to whichever neighbour is odd, so that rounding the result again, to a
/// 16-bit float, is as good as rounding once.
inline float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || !std::isfinite(nearest)) return nearest;
  const std::uint32_t overshoot = std::abs(nearest) > std::abs(value) ? 1 : 0;
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - overshoot) | 1U);
}

/// The `To` nearest to a built-in number.
template <FloatElement To, class From>
To round_to(From value) {
  if constexpr (!HalfElement<To>) {
    return static_cast<To>(value);
  } else if constexpr (!std::is_same_v<From, float>) {
    return round_to<To>(round_to_odd(static_cast<double>(value)));
  } else if constexpr (std::is_same_v<To, Float16>) {
    return to_float16(value);
  } else {
    return to_bfloat16(value);
  }
}

/// Whether the integer or bool type `To` holds a built-in number exactly.
template <class To, class From>
bool holds_exactly(From value) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::is_same_v<To, bool>) {
    return value == 0 || value == 1;
  } else if constexpr (std::is_integral_v<From>) {
    return std::in_range<To>(value);
  } else {
    constexpr From beyond = static_cast<From>(To{1} << (Limits::digits - 1)) * 2;
    return value >= static_cast<From>(Limits::min()) && value < beyond &&
           static_cast<From>(static_cast<To>(value)) == value;
  }
}

/// Converts `from` and says whether that was allowed: a float may round to another float type, an
/// integer may round to a finite float if `integers_round`, and nothing else may change.
template <class To, class From>
bool cast_element(From from, To& to, bool integers_round) {
  const auto value = as_builtin(from);
  using Builtin = std::remove_const_t<decltype(value)>;
  if constexpr (!FloatElement<To>) {
    if (!holds_exactly<To>(value)) return false;
    to = static_cast<To>(value);
    return true;
  } else if constexpr (FloatElement<From>) {
    to = round_to<To>(value);
    return true;
  } else {
    to = round_to<To>(value);
    const auto rounded = as_builtin(to);
    if (integers_round) return std::isfinite(rounded);
    return holds_exactly<Builtin>(rounded) && static_cast<Builtin>(rounded) == value;
  }
}

}  // namespace tsrun

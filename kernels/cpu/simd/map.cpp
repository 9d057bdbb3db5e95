#include <concepts>

#include "kernels/cpu/simd/elements.h"
#include "kernels/cpu/simd/kernel_set.h"

namespace tsrun::cpu::TSRUN_ISA {
namespace {

/// Defines `name` for float and double as the C function, without <cmath>'s inline overloads.
#define TSRUN_FROM_C(name, function)                                                    \
  template <std::floating_point T, std::same_as<T>... Ts>                               \
  T name(T x, Ts... rest) {                                                             \
    if constexpr (std::is_same_v<T, float>) return __builtin_##function##f(x, rest...); \
    return __builtin_##function(x, rest...);                                            \
  }

TSRUN_FROM_C(float_abs, fabs)
TSRUN_FROM_C(square_root, sqrt)
TSRUN_FROM_C(round_down, floor)
TSRUN_FROM_C(round_up, ceil)
TSRUN_FROM_C(round_one, rint)
TSRUN_FROM_C(float_remainder, fmod)
TSRUN_FROM_C(with_sign_of, copysign)

template <class T>
T negate(T a) {
  return -static_cast<Signless<T>>(a);
}

template <class T>
T absolute(T a) {
  if constexpr (std::is_floating_point_v<T>) return float_abs(a);
  return a > 0 || std::is_unsigned_v<T> ? a : negate(a);
}

template <class T>
T sign(T a) {
  const T unless_positive = a < T{0} ? static_cast<T>(-1) : T{0};
  return a > T{0} ? T{1} : unless_positive;
}

template <class T>
T subtract(T a, T b) {
  return a - b;
}

/// Dividing the lowest integer by -1 would trap.
template <class T>
bool is_minus_one(T divisor) {
  return std::is_integral_v<T> && std::is_signed_v<T> && divisor == static_cast<T>(-1);
}

template <class T>
T divide(T a, T b) {
  return is_minus_one(b) ? negate(a) : a / b;
}

template <class T>
T truncated_remainder(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return float_remainder(a, b);
  } else {
    return is_minus_one(b) ? 0 : a % b;
  }
}

/// Whether a truncated division that left `remainder` rounded up.
template <class T>
bool was_rounded_up(T remainder, T divisor) {
  return remainder != 0 && (remainder > 0) != (divisor > 0);
}

template <class T>
T floor_divide(T a, T b) {
  return divide(a, b) - (was_rounded_up(truncated_remainder(a, b), b) ? 1 : 0);
}

template <class T>
T floor_mod(T a, T b) {
  const T remainder = truncated_remainder(a, b);
  const T result = was_rounded_up(remainder, b) ? remainder + b : remainder;
  if constexpr (std::is_floating_point_v<T>) return with_sign_of(result, b);
  return result;
}

template <class T>
T integer_power(T base, T exponent) {
  BitsOf<T> result = 1;
  auto square = static_cast<BitsOf<T>>(base);
  for (auto rest = static_cast<BitsOf<T>>(exponent); rest != 0; rest >>= 1) {
    if ((rest & 1) != 0) result = multiply(result, square);
    square = multiply(square, square);
  }
  return result;
}

template <class T>
T shift_count(T count) {
  return minimum<T>(maximum<T>(count, 0), 8 * sizeof(T) - 1);
}

template <class T>
T shift_left(T a, T count) {
  return static_cast<BitsOf<T>>(a) << shift_count(count);
}

template <class T>
T shift_right(T a, T count) {
  return a >> shift_count(count);
}

/// Eight rounds of Threefry use eight rotations, and every fourth adds in a part of the key.
[[gnu::always_inline]] inline std::uint64_t random_bits(std::uint64_t key, std::uint64_t counter) {
  constexpr int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  const auto low = static_cast<std::uint32_t>(key);
  const auto high = static_cast<std::uint32_t>(key >> 32);
  const std::uint32_t keys[] = {low, high, low ^ high ^ 0x1bd11bdaU};
  std::uint32_t x = static_cast<std::uint32_t>(counter) + low;
  std::uint32_t y = static_cast<std::uint32_t>(counter >> 32) + high;
#pragma GCC unroll 20
  for (unsigned round = 1; round <= 20; ++round) {
    const int rotation = rotations[(round - 1) % 8];
    x += y;
    y = (y << rotation | y >> (32 - rotation)) ^ x;
    if (round % 4 != 0) continue;
    x += keys[round / 4 % 3];
    y += keys[(round / 4 + 1) % 3] + round / 4;
  }
  return std::uint64_t{y} << 32 | x;
}

template <class T>
bool is_zero(T x) {
  return x == 0;
}

template <class T>
bool is_negative(T x) {
  return std::is_signed_v<T> && x < T{0};
}

/// A loop of `F` that gives up with `Reason` at a right operand that `IsRefused`.
template <class T, auto F, auto IsRefused, Fault Reason>
Fault checked_loop(void* out, const void* a, const void* b, const void*, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    const T right = static_cast<const T*>(b)[i];
    if (IsRefused(right)) return Reason;
    static_cast<T*>(out)[i] = F(static_cast<const T*>(a)[i], right);
  }
  return Fault::None;
}

template <class T, auto F>
constexpr MapLoop division_loop = checked_loop<T, F, is_zero<T>, Fault::DivisionByZero>;

template <class T>
Fault select_loop(void* __restrict out, const void* a, const void* b, const void* c,
                  std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    const T if_true = static_cast<const T*>(b)[i];
    const T if_false = static_cast<const T*>(c)[i];
    static_cast<T*>(out)[i] = static_cast<const Flag*>(a)[i] != 0 ? if_true : if_false;
  }
  return Fault::None;
}

Flag logical_not(Flag a) { return a ^ 1U; }

template <class T>
struct Bitwise {
  static T invert(T a) { return ~a; }
  static T both(T a, T b) { return a & b; }
  static T either(T a, T b) { return a | b; }
  static T differing(T a, T b) { return a ^ b; }
};

template <class T>
struct Compare {
  static Flag equal(T a, T b) { return a == b; }
  static Flag not_equal(T a, T b) { return a != b; }
  static Flag less(T a, T b) { return a < b; }
  static Flag less_equal(T a, T b) { return a <= b; }
};

template <class T>
MapLoop comparison_loop(Scalar function) {
  using U = Signless<T>;
  switch (function) {
    case Scalar::Equal: return binary_loop<U, Compare<U>::equal>;
    case Scalar::NotEqual: return binary_loop<U, Compare<U>::not_equal>;
    case Scalar::Less: return binary_loop<T, Compare<T>::less>;
    case Scalar::LessEqual: return binary_loop<T, Compare<T>::less_equal>;
    default: return nullptr;
  }
}

template <class U>
MapLoop bitwise_loop(Scalar function) {
  switch (function) {
    case Scalar::Not: return unary_loop<U, Bitwise<U>::invert>;
    case Scalar::And: return binary_loop<U, Bitwise<U>::both>;
    case Scalar::Or: return binary_loop<U, Bitwise<U>::either>;
    case Scalar::Xor: return binary_loop<U, Bitwise<U>::differing>;
    default: return nullptr;
  }
}

MapLoop bool_loop(Scalar function) {
  if (function == Scalar::Not) return unary_loop<Flag, logical_not>;
  const MapLoop bitwise = bitwise_loop<Flag>(function);
  return bitwise != nullptr ? bitwise : comparison_loop<Flag>(function);
}

template <class T>
MapLoop number_loop(Scalar function) {
  using U = Signless<T>;
  switch (function) {
    case Scalar::Negate: return unary_loop<U, negate<U>>;
    case Scalar::Abs: return unary_loop<T, absolute<T>>;
    case Scalar::Sign: return unary_loop<T, sign<T>>;
    case Scalar::Add: return binary_loop<U, add<U>>;
    case Scalar::Subtract: return binary_loop<U, subtract<U>>;
    case Scalar::Multiply: return binary_loop<U, multiply<U>>;
    case Scalar::Maximum: return binary_loop<T, maximum<T>>;
    case Scalar::Minimum: return binary_loop<T, minimum<T>>;
    default: return comparison_loop<T>(function);
  }
}

template <class T>
MapLoop integer_loop(Scalar function) {
  if (const MapLoop bitwise = bitwise_loop<BitsOf<T>>(function)) return bitwise;
  switch (function) {
    case Scalar::Divide: return division_loop<T, divide<T>>;
    case Scalar::Remainder: return division_loop<T, truncated_remainder<T>>;
    case Scalar::FloorDivide: return division_loop<T, floor_divide<T>>;
    case Scalar::FloorMod: return division_loop<T, floor_mod<T>>;
    case Scalar::Power:
      return checked_loop<T, integer_power<T>, is_negative<T>, Fault::NegativeExponent>;
    case Scalar::ShiftLeft: return binary_loop<T, shift_left<T>>;
    case Scalar::ShiftRight: return binary_loop<T, shift_right<T>>;
    default: return number_loop<T>(function);
  }
}

template <class T>
MapLoop float_loop(Scalar function) {
  switch (function) {
    case Scalar::Divide: return binary_loop<T, divide<T>>;
    case Scalar::Remainder: return binary_loop<T, truncated_remainder<T>>;
    case Scalar::FloorMod: return binary_loop<T, floor_mod<T>>;
    case Scalar::Sqrt: return unary_loop<T, square_root<T>>;
    case Scalar::Floor: return unary_loop<T, round_down<T>>;
    case Scalar::Ceil: return unary_loop<T, round_up<T>>;
    case Scalar::Round: return unary_loop<T, round_one<T>>;
    default: return number_loop<T>(function);
  }
}

}  // namespace

MapLoop find_basic_loop(Scalar function, DType operand) {
  if (function == Scalar::RandomBits) {
    return operand == DType::UInt64 ? binary_loop<std::uint64_t, random_bits> : nullptr;
  }
  return with_element_type(operand, [function]<class T>(T) -> MapLoop {
    if (function == Scalar::Select) return select_loop<BitsOf<T>>;
    if constexpr (std::is_same_v<T, bool>) {
      return bool_loop(function);
    } else if constexpr (std::is_integral_v<T>) {
      return integer_loop<T>(function);
    } else if constexpr (std::is_floating_point_v<T>) {
      return float_loop<T>(function);
    }
    return nullptr;
  });
}

}  // namespace tsrun::cpu::TSRUN_ISA

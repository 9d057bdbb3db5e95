#pragma once

#include <cstdint>

// What kernels compute, element by element. Every back end gives these the same meaning.
// "Floats" are float32 and float64: the 16-bit floats take part only in Cast and Select.

namespace tsrun {

enum class Scalar : std::uint8_t {
  /// Between any two dtypes but string. Float to integer truncates and saturates, and NaN gives 0.
  /// Integer to integer wraps. To bool is `x != 0`. To a 16-bit float goes by way of float32.
  Cast,

  // Integers and floats. Integer arithmetic wraps.
  Negate,
  Abs,
  Sign,  ///< 0 for NaN.
  Add,
  Subtract,
  Multiply,
  Divide,     ///< Truncates integers.
  Remainder,  ///< Takes the sign of the dividend.
  FloorMod,   ///< Takes the sign of the divisor.
  Power,
  Maximum,  ///< Propagates NaN.
  Minimum,  ///< Propagates NaN.

  // Floats.
  Sqrt,
  Exp,
  Expm1,
  Log,
  Log1p,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Atan2,
  Sinh,
  Cosh,
  Tanh,
  Asinh,
  Acosh,
  Atanh,
  Erf,
  Erfc,
  Sigmoid,
  Floor,
  Ceil,
  Round,  ///< Halves go to even.

  // Integers. A shift count is clamped to 0 .. width - 1.
  FloorDivide,
  ShiftLeft,
  ShiftRight,
  /// (key, counter) to random bits, all uint64: Threefry-2x32 with 20 rounds, low words first.
  RandomBits,

  // Logical on bool, bitwise on integers.
  Not,
  And,
  Or,
  Xor,

  // From bool, integers or floats to bool. Equal and NotEqual also compare strings.
  Equal,
  NotEqual,
  Less,
  LessEqual,

  /// (bool, T, T) to T, for any dtype.
  Select,
};

/// Ways to combine many elements into one. Sum and Product take integers and floats; the others
/// take bool too.
enum class Reduction : std::uint8_t {
  Sum,
  Product,
  Max,     ///< Propagates NaN. Of no elements: -inf, the lowest integer, or false.
  Min,     ///< Propagates NaN. Of no elements: inf, the highest integer, or true.
  ArgMax,  ///< The int64 position of the first NaN, or else of the first largest element.
  ArgMin,
};

constexpr bool gives_position(Reduction r) {
  return r == Reduction::ArgMax || r == Reduction::ArgMin;
}

/// Why a kernel could not give a result.
enum class Fault : std::uint8_t {
  None,
  DivisionByZero,    ///< Integer Divide, Remainder, FloorDivide or FloorMod.
  NegativeExponent,  ///< Integer Power.
  IndexOutOfRange,
};

}  // namespace tsrun

#pragma once

#include <concepts>
#include <span>
#include <string>
#include <vector>

#include "core/shape.h"

// Sizes that need not be known yet: integer expressions over symbols.

namespace tsrun {

/// An integer that gets its value later. Symbols of one name and kind are the same one.
struct Symbol {
  enum class Kind : std::uint8_t {
    Named,    ///< A size that the model names.
    Unnamed,  ///< Any other size.
    Signed,   ///< A number from the data, which may be negative.
  };

  std::string name;
  Kind kind;
  std::size_t number;  ///< Counts the symbols of the process.

  static const Symbol* of(const std::string& name, Kind kind);
};

using Symbols = std::vector<const Symbol*>;

/// A constant plus a sum of products. The form is canonical and its parts are shared, so copying
/// and comparing are cheap. `==` says that two are the same expression, and so equal at all sizes;
/// for any other question see Condition. Arithmetic stops at the ends of int64.
class Dim {
 public:
  struct Factor;
  struct Term {
    std::int64_t coefficient;
    std::vector<const Factor*> factors;  ///< At least one, sorted.
  };

  Dim(std::int64_t fixed = 0) : constant_(fixed) {}  // NOLINT(google-explicit-constructor)
  template <std::floating_point T>
  Dim(T) = delete;
  static Dim of(const Symbol* symbol);
  static Dim of(const Factor* factor) { return of({{1, {factor}}}, 0); }
  static Dim of(std::vector<Term> terms, std::int64_t constant);

  bool is_fixed() const { return sum_ == nullptr; }
  /// For one that is known to be fixed.
  std::int64_t fixed() const;
  /// Null unless it is just one symbol.
  const Symbol* symbol() const;

  std::int64_t constant() const { return constant_; }
  /// The highest degree first.
  std::span<const Term> terms() const;
  /// Those that it depends on, each once.
  std::span<const Symbol* const> symbols() const;
  /// How many factors it has, with those within them.
  int weight() const;
  /// Whether it has thousands of them. It is still exact, but its products are not multiplied out,
  /// so little can be shown of it, and what is built on it grows slow to evaluate.
  bool is_intricate() const;
  std::size_t hash() const;

  bool operator==(const Dim&) const = default;
  Dim& operator+=(Dim other);
  Dim& operator-=(Dim other);
  Dim& operator*=(Dim other);

 private:
  struct Sum;

  std::int64_t constant_;
  const Sum* sum_ = nullptr;
};

/// A symbol, a function that is no polynomial, or a product that is too intricate to multiply out.
struct Dim::Factor {
  enum class Kind : std::uint8_t { Symbol, Quotient, Min, Max, Broadcast, BitCeil, Product };

  Kind kind;
  const Symbol* symbol = nullptr;
  Dim a;
  Dim b;
};

inline Dim operator+(Dim a, Dim b) { return a += b; }
inline Dim operator-(Dim a, Dim b) { return a -= b; }
inline Dim operator*(Dim a, Dim b) { return a *= b; }
inline Dim operator-(Dim a) { return a *= -1; }

/// Rounded down. `b` must not be 0 at any size that matters.
Dim operator/(Dim a, Dim b);
inline Dim operator%(Dim a, Dim b) { return a - a / b * b; }
inline Dim divide_up(Dim a, Dim b) { return (a + b - 1) / b; }

Dim min(Dim a, Dim b);
Dim max(Dim a, Dim b);
inline Dim clamp(Dim x, Dim low, Dim high) { return min(max(x, low), high); }
/// `b` if `a` is 1, and otherwise `a`. The two must be equal, unless one is 1.
Dim broadcast(Dim a, Dim b);
/// The smallest power of two that is not below it.
Dim bit_ceil(Dim size);

/// a = quotient * b + remainder, by long division of polynomials, as far as none is intricate.
struct Division {
  Dim quotient;
  Dim remainder;
};
Division long_division(Dim a, Dim b);

/// Whether `b` divides `a` at all sizes.
inline bool is_multiple(Dim a, Dim b) { return long_division(a, b).remainder == 0; }

/// A size for each axis.
struct Dims : std::vector<Dim> {
  using vector::vector;
  Dims(const Shape& shape)
      : vector(shape.begin(), shape.end()) {}  // NOLINT(google-explicit-constructor)

  bool is_fixed() const;
  Shape fixed() const;
};

/// Throws as it does for a Shape, about the sizes that are fixed.
Dim element_count(const Dims& shape);
Dims row_major_strides(const Dims& shape);
/// Adds those that `symbols` lacks.
void add_symbols(std::span<const Dim> sizes, Symbols& symbols);

/// The type of a tensor that a program computes.
struct ValueType {
  ValueType() = default;
  ValueType(DType element, Dims sizes) : dtype(element), shape(std::move(sizes)) {}
  ValueType(const TensorType& type)
      : dtype(type.dtype), shape(type.shape) {}  // NOLINT(google-explicit-constructor)

  DType dtype = DType::Float32;
  Dims shape;

  std::int64_t rank() const { return std::ssize(shape); }
  Dim count() const { return element_count(shape); }
  Dim bytes() const { return count() * static_cast<std::int64_t>(size_of(dtype)); }
  TensorType fixed() const { return {dtype, shape.fixed()}; }

  bool operator==(const ValueType&) const = default;
};

void append(std::string& out, const Dim& size);        ///< 2*N + P - 1
void append(std::string& out, const Dims& shape);      ///< [N + P, 2]
void append(std::string& out, const ValueType& type);  ///< float32[N + P, 2]

}  // namespace tsrun

#pragma once

#include <optional>

#include "core/convert.h"
#include "ir/builder.h"

namespace tsrun {

/// What an expression stands for while a graph is lowered: an op's argument, or its result.
struct Datum {
  enum class Kind : std::uint8_t {
    None,
    Value,
    Literal,  ///< Not yet emitted, because its dtype may depend on where it is used.
    List,     ///< `items`; also the several results of an op.
    Slice,    ///< `items` holds start, stop and step, each None if left out.
    Ellipsis,
    Variable,  ///< The variable of that `number`, not yet read.
    Callee,    ///< A function, or an expression not yet lowered. If that is a list, it has `items`.
    Archive,   ///< The node of that `number`, which only an index can use.
  };

  // Implicit, so that an op can return a Value or several.
  Datum() = default;
  Datum(Value one) : kind(Kind::Value), value(one) {}  // NOLINT(google-explicit-constructor)
  Datum(const std::vector<Value>& several)             // NOLINT(google-explicit-constructor)
      : kind(Kind::List), items(several.begin(), several.end()) {}
  explicit Datum(Literal written) : kind(Kind::Literal), literal(std::move(written)) {}

  static Datum of_variable(int variable) {
    Datum datum;
    datum.kind = Kind::Variable;
    datum.number = variable;
    return datum;
  }

  static Datum of_archive(int node) {
    Datum datum = of_variable(node);
    datum.kind = Kind::Archive;
    return datum;
  }

  /// A size as a number without a dtype.
  static Datum of_size(Builder& builder, Dim size);

  /// Whether it is a literal, or a size that stands for one.
  bool is_like_literal() const { return kind == Kind::Literal || is_bare; }
  bool is(Kind wanted) const { return kind == wanted; }

  Kind kind = Kind::None;
  Value value;
  /// The value comes from tables and literals alone, and so still takes its dtype from each use.
  bool is_weak = false;
  /// It is a weak int64 or float64 scalar that is made of sizes, and behaves as a literal would.
  bool is_bare = false;
  std::optional<Literal> literal;
  OriginId origin = -1;  ///< The named constant that a literal is, if any.
  int number = -1;
  std::vector<Datum> items;
  Labels labels;  ///< Of a value that zip_map gave.
  Span span;
};

/// The items of a list, or else `datum` alone.
inline std::span<const Datum> items_of(const Datum& datum) {
  return datum.is(Datum::Kind::List) ? std::span(datum.items) : std::span(&datum, 1);
}

/// The dtype of the first part of `datum` that has one.
std::optional<DType> stated_dtype(const Datum& datum);

/// Whether a part of `datum` is a wide literal, or a weak value.
bool is_from_table(const Datum& datum);

/// Makes each number in `datum` a weak value.
void weaken(Datum& datum);

/// The dtype for data that state none and are used together: float32 if any is a float, and so on.
DType default_dtype(const std::vector<const Datum*>& data);

/// `datum` as one literal, if it is made of literals without a dtype alone. Throws on a ragged
/// list.
std::optional<Literal> as_literal(const Datum& datum);

/// `datum` as a tensor: literals take `dtype`, and the items of a list are stacked.
/// Throws if a part states another dtype or a literal does not fit.
Value to_value(Builder& builder, const Datum& datum, DType dtype);
/// The same in the dtype that it has alone.
Value to_value(Builder& builder, const Datum& datum);

/// Whether to_value() takes a datum that is no list in that dtype.
bool takes_dtype(Builder& builder, const Datum& datum, DType dtype);

/// The elements of `datum`, which the graph may compute. Throws unless they are whole numbers.
Tensor read_integers(Builder& builder, const Datum& datum);

/// Whole numbers that may be made of sizes.
struct SizeTensor {
  Shape shape;
  Dims elements;
};

/// The same, for what can work with a symbol.
SizeTensor read_sizes(Builder& builder, const Datum& datum);

/// A bare number as the literal that it is in the run at hand. Any other datum stays as it is.
Datum as_written_out(Builder& builder, const Datum& datum);

}  // namespace tsrun

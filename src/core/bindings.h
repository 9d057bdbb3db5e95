#pragma once

#include <optional>

#include "core/condition.h"

namespace tsrun {

/// Values for symbols, which turn Dims into numbers.
class Bindings {
 public:
  void bind(const Symbol* symbol, std::int64_t value);
  /// Binds those of `symbols` that stand alone on an axis of `open`.
  void bind(const Symbols& symbols, const Dims& open, const Shape& shape);

  bool has(const Symbol* symbol) const {
    return symbol->number < values_.size() && values_[symbol->number];
  }
  bool has_all(std::span<const Symbol* const> symbols) const;

  // These need all the symbols of their argument.
  std::int64_t operator()(const Symbol* symbol) const;
  std::int64_t operator()(Dim size) const {
    return size.is_fixed() ? size.constant() : evaluate(size, false);
  }
  Shape operator()(const Dims& shape) const;
  TensorType operator()(const ValueType& type) const { return {type.dtype, (*this)(type.shape)}; }
  bool operator()(const Condition& condition) const;

  /// For weighing costs, and never for a result: a symbol without a value counts as a usual size.
  std::int64_t estimate(Dim size) const {
    return size.is_fixed() ? size.constant() : evaluate(size, true);
  }
  TensorType estimate(const ValueType& type) const;

 private:
  std::int64_t evaluate(Dim size, bool estimates) const;
  std::int64_t evaluate(const Dim::Factor& factor, bool estimates) const;

  std::vector<std::optional<std::int64_t>> values_;  ///< By the number of the symbol.
};

}  // namespace tsrun

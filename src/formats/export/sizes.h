#pragma once

#include "formats/export/target.h"

namespace tsrun::exporting {

/// Computes Dims in the exported graph, as int64 arithmetic on the shapes of its values.
class Sizes {
 public:
  explicit Sizes(Target& target) : target_(target) {}

  /// From now on, the symbol is the one element of that vector.
  void bind(const Symbol* symbol, Ref value) { symbols_[symbol] = value; }
  /// Binds those of `symbols` that stand alone on an axis of `x`, which has that shape.
  void bind(std::span<const Symbol* const> symbols, Ref x, const Dims& shape);

  Ref vector(const Dims& sizes);
  Ref scalar(Dim size);

 private:
  // These give vectors of one element.
  Ref element(Dim size);
  Ref element(const Dim::Factor& factor);

  Target& target_;
  std::map<const Symbol*, Ref> symbols_;
};

}  // namespace tsrun::exporting

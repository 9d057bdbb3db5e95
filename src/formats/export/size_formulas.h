#pragma once

#include "formats/export/size.h"
#include "formats/export/target.h"

namespace tsrun::exporting {

/// Thrown for a number that follows the open dimensions in no way that can be told.
struct NoFormula {};

/// Computes sizes in the exported graph, from the shapes of values that it has already. A formula
/// is taken only if it holds in every trial.
class SizeFormulas {
 public:
  explicit SizeFormulas(Target& target) : target_(target) {}

  /// Says that `value` has this shape.
  void learn(Ref value, const Sizes& shape);
  /// Says that `size` is (`from` + `offset`) / `divisor`, rounded down.
  void learn_quotient(const Size& size, const Size& from, std::int64_t offset,
                      std::int64_t divisor);

  /// The product of `factors`, which is known from now on.
  Size count(const Sizes& factors);

  /// As an int64 vector.
  Ref vector(const Sizes& sizes);
  Ref scalar(const Size& size);

 private:
  Ref element(const Size& size);
  Ref affine(Ref x, std::int64_t factor, std::int64_t offset, std::int64_t divisor = 1);
  std::optional<Ref> fit(const Size& size);
  std::optional<Ref> fit_product(const Size& size, Sizes& factors, std::size_t first,
                                 std::size_t degree);
  std::optional<Ref> fit_multiple(const Size& size, const Sizes& factors);
  std::optional<Ref> fit_sum(const Size& size);
  std::optional<Ref> fit_quotient(const Size& size);

  Target& target_;
  std::map<Size, Ref> known_;  ///< As vectors of one element.
  Sizes axes_;                 ///< What formulas are made of; those of the inputs come first.
};

}  // namespace tsrun::exporting

#pragma once

#include <cmath>

#include "tools/test/compare.h"

namespace tsrun {

/// What the user asked for, if anything.
struct Limits {
  std::optional<double> rtol;
  std::optional<double> atol;
  bool holds_dtypes = false;  ///< Floats of different widths differ.
  /// How far rounding could move a value. The default atol of a test counts only up to this.
  double noise = HUGE_VAL;
  /// Up to how many times the usual atol that noise may count.
  double leeway = 1;
};

/// How far a tensor lies from the reference's.
struct Drift {
  std::string mismatch;  ///< Of the types, if they cannot be compared element by element.
  std::int64_t count = 0;
  std::int64_t wrong = 0;  ///< The elements beyond the tolerance.
  std::int64_t unequal = 0;
  double largest = 0;  ///< Of the absolute differences.
  double excess = 0;   ///< The largest difference in units of the tolerance.
  Tolerance tolerance{};
  /// The element with that excess.
  Ints index;
  std::string got;
  std::string want;

  bool differs() const { return excess > 1; }
  std::string text() const;
};

/// Floats of any two widths are compared. By default the tolerance is that of a test, with an atol
/// that grows with the reference's typical magnitude, as the rounding of a sum that cancels does.
Drift measure_drift(const Tensor& got, const Tensor& want, const Limits& limits);

/// Between two weights as they are written, exactly.
Drift measure_change(const Literal& after, const Literal& before);

/// The least round tolerance under which `got` passes with room to spare. None if no finite one
/// would do.
std::optional<Tolerance> propose_tolerance(const Tensor& got, const Tensor& want);

/// The largest difference among the elements that are finite in both.
double largest_finite_error(const Tensor& got, const Tensor& want);

/// With two digits.
std::string roughly(double number);

}  // namespace tsrun

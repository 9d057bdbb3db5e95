#pragma once

#include "tools/test/integer_ranges.h"

// Random values for one input, in any number of rounds.

namespace tsrun {

/// Where floats and strings are drawn from. The last two suit models that take a logarithm or a
/// root, or that read numbers from text.
enum class Spread : std::uint8_t { Normal, Wide, Fractions, Large };

struct DrawnInput {
  std::string name;
  TensorType type;
  IntegerRange range;  ///< For integers and bools.
  bool is_added =
      false;  ///< The model adds it to something, as it would no mask of ones and zeros.

  bool is_mask() const;
  bool is_discrete() const {
    return is_mask() || is_integer(type.dtype) || type.dtype == DType::Bool;
  }
  /// How many rounds it takes to meet each value of the range, and to vary an input that is small.
  std::int64_t useful_rounds() const;
};

Tensor draw(const DrawnInput& input, Spread spread, std::uint64_t seed, std::int64_t round);

}  // namespace tsrun

#pragma once

#include "ir/composites/inputs.h"

namespace tsrun::composite {

/// How often each of some n-grams stands along the last axis, as float32 [..., columns].
struct NGramCounts {
  Tensor pool;   ///< Strings or int64: the tokens of all n-grams, one after another.
  Ints lengths;  ///< For each n-gram.
  Ints columns;  ///< The same.
  /// An n-gram also counts with up to so many other tokens in each of its gaps, equally many in
  /// all.
  std::int64_t most_skipped = 0;

  std::vector<Value> decompose(const Inputs& inputs) const;
};

}  // namespace tsrun::composite

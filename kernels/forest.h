#pragma once

#include <cstdint>

// Decision trees as the kernels of every device read them. There is one kind of test.
//
// A link is the number of a split, or else ~N for the leaf whose values start at N. A split comes
// after those that it links to, and several may link to one.

namespace tsrun {

template <class T>
struct Split {
  T threshold;
  /// Twice the column of the feature, and 1 more if NaN takes the first link.
  std::int32_t feature;
  /// For a feature that is at most the threshold, and for one that is above it.
  std::int32_t links[2];  // NOLINT(modernize-avoid-c-arrays): the SIMD code calls no library
};

struct Tree {
  std::int32_t root;    ///< A link.
  std::int32_t target;  ///< The first column of the result that it bears on.
  std::int32_t width;   ///< How many values each of its leaves has.
};

}  // namespace tsrun

#pragma once

#include "ir/program.h"

namespace tsrun {

/// The values that make sense for an integer input, both ends included.
struct IntegerRange {
  std::int64_t least = 0;
  std::int64_t most = 1;
  bool is_bounded = true;  ///< By a use, and not just by what is usual for the dtype.
};

/// What one run computes: the parts that decide a shape or a branch, and then the rest.
struct RunPrograms {
  std::vector<Program> guards;
  Program main;
};

struct IntegerFeed {
  std::size_t index;  ///< That of its prim::Input.
  DType dtype;
};

/// For each feed, the widest range that its uses allow: the rows of a table that it indexes, the
/// classes that it is compared with, no zero for a divisor, few for a size or a number of trips,
/// and 0 and 1 for a mask.
std::vector<IntegerRange> find_integer_ranges(const RunPrograms& programs,
                                              const std::vector<IntegerFeed>& feeds);

}  // namespace tsrun

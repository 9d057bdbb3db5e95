#pragma once

#include <cstdint>

#include "kernels/forest.h"
#include "kernels/scalar.h"

// Decision trees for a block of rows.
//
// To follow links costs a few cycles for each row and level. But a vector of bytes can put a test
// to 64 rows in one cycle. So each feature is first turned into a byte that says which thresholds
// lie below it, and all the splits of a tree's *top* are put to all rows. That gives each row its
// *exit* from the top. A small tree is all top; in a larger one the rows follow links from there.

namespace tsrun::cpu {

inline constexpr int forest_block_rows = 256;
/// A feature with more thresholds takes several bytes.
inline constexpr int thresholds_in_byte = 255;

/// A top has its splits in preorder, and numbers its exits from the low side to the high. A row
/// holds the lowest exit that it can still reach.
struct TopSplit {
  std::uint32_t column;  ///< Of bytes.
  std::int8_t bin;       ///< Less 128, as those bytes are, since AVX2 compares only signed ones.
  std::uint8_t from;     ///< What a row holds if it comes here.
  std::uint8_t to;       ///< What it holds afterwards if its byte is above `bin`.
};

struct Top {
  std::int64_t first_split;
  std::int32_t splits;  ///< It has one more exit.
  bool is_whole;        ///< All its exits are leaves.
};

struct ByteColumn {
  std::int32_t first_threshold;
  bool missing_is_low;
};

/// It has 2^steps - 1 sorted thresholds, of which the last may be infinities that only fill up.
struct BinnedFeature {
  std::int32_t feature;
  std::int32_t steps;
  std::int32_t columns;
};

/// Each array has its parts in the order of the features, or of the trees.
template <class T>
struct ForestTops {
  std::int64_t feature_count;
  const BinnedFeature* features;
  const T* thresholds;
  const ByteColumn* columns;
  const Top* tops;
  const TopSplit* splits;
  const std::int32_t* exits;  ///< Links.
  const double* exit_values;  ///< For each exit that is a leaf, its first value.
};

template <class T>
struct ForestTask {
  const T* features;
  std::int64_t rows;  ///< At most a block.
  std::int64_t columns;
  const Split<T>* splits;
  const Tree* trees;
  std::int64_t tree_count;
  const T* leaves;
  Reduction reduction;
  std::int64_t targets;
  T* result;

  const ForestTops<T>*
      tops;            ///< If null, the rows follow links from the roots. The bits are equal.
  std::int8_t* bytes;  ///< Scratch for a block of rows of each ByteColumn.
  double* totals;      ///< Scratch for [rows, targets].
};

struct ForestLoops {
  std::int64_t byte_lanes;
  void (*floats)(const ForestTask<float>& task);
  void (*doubles)(const ForestTask<double>& task);
};

}  // namespace tsrun::cpu

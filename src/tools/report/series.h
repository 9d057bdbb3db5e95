#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/tensor.h"

// What plots show of any number of rows, in little memory.

namespace tsrun {

/// A value for each row, kept as at most 200 stretches of equally many rows.
class RowSeries {
 public:
  struct Stretch {
    double lowest;
    double highest;
    double total;
    std::int64_t rows;
  };

  RowSeries() = default;
  explicit RowSeries(std::vector<Stretch> stretches) : stretches_(std::move(stretches)) {}

  /// One that is not finite counts as a gap.
  void add(double value);
  const std::vector<Stretch>& stretches() const { return stretches_; }

 private:
  std::vector<Stretch> stretches_;
  std::int64_t rows_in_each_ = 1;
};

/// An element as the name of a class.
std::string class_name(const Tensor& tensor, std::int64_t index);

/// How often each pair of classes came up.
class Confusion {
 public:
  using Counts = std::map<std::pair<std::string, std::string>, std::int64_t>;

  /// Pairs after the first 10,000 different ones are not counted.
  void add(std::string row, std::string column, std::int64_t count = 1);
  const Counts& counts() const { return counts_; }

 private:
  Counts counts_;
};

}  // namespace tsrun

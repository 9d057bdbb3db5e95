#pragma once

#include <algorithm>
#include <cmath>

#include "io/csv/total_label.h"

namespace tsrun::csv {

/// What a row of totals might say about some numbers of a column.
struct ColumnStatistics {
  double sum = 0;
  double smallest = INFINITY;
  double largest = -INFINITY;
  std::int64_t count = 0;
  std::int64_t terms = 0;  ///< The numbers that are not zero.

  void add(double number) {
    sum += number;
    smallest = std::min(smallest, number);
    largest = std::max(largest, number);
    ++count;
    terms += number != 0 ? 1 : 0;
  }
  double mean() const { return sum / static_cast<double>(count); }
};

/// A number as a cell shows it.
class ShownNumber {
 public:
  ShownNumber(double value, std::string_view cell, char decimal_mark)
      : value_(value), cell_(cell), decimal_mark_(decimal_mark) {}

  /// Whether it is `exact`, after that many roundings to the decimals of the cell.
  bool shows(double exact, std::int64_t roundings = 1) const;
  int significant_digits() const;

  struct Match {
    double chance = 1;  ///< Roughly, that a number of the data would match as well.
    bool is_sum = false;
  };
  /// Nothing unless it is the statistic that a label of that kind announces.
  std::optional<Match> match(TotalLabel::Kind kind, const ColumnStatistics& numbers) const;

 private:
  double last_place() const;
  double chance_of_hitting(double exact, double step, const ColumnStatistics& numbers) const;

  double value_;
  std::string_view cell_;
  char decimal_mark_;
};

}  // namespace tsrun::csv

#pragma once

#include "formats/csv/layout.h"

namespace tsrun::csv {

/// Tells rows of totals from rows of data, by their labels and by the sums of the rows above.
class Totals {
 public:
  enum class Verdict : std::uint8_t {
    Data,
    Totals,
    /// These two leave a doubt if the row is the last.
    LabelWithoutSums,
    SumsWithoutLabel,
    /// The first row has a label, and too many rows below it to check it.
    LabelOnTop,
  };

  explicit Totals(const Layout& layout);

  /// Where a row stands in its table.
  struct Place {
    bool may_be_last = false;
    bool stands_apart = false;  ///< There is a blank line above it.
  };

  /// Reads the numbers of a row. One without a label is looked into only if it may be the last.
  Verdict judge(std::span<const std::string_view> cells, Place place);
  /// Adds the row that was judged to the sums.
  void add_row();

  /// A cell of that row, if it was read and is a finite number without groups of thousands, or else
  /// NaN. It spares reading the cell twice.
  double plain_number(std::size_t column) const { return plain_numbers_[column]; }
  /// The decimal mark that those were read with.
  char decimal_mark() const { return decimal_mark_; }

 private:
  struct Sum {
    double value = 0;
    std::int64_t terms = 0;  ///< Those that are not zero.
  };
  struct Column {
    std::size_t position;
    ColumnKind kind;
    double cell = 0;  ///< NaN if it is no number.
    Sum whole;
    Sum closed;  ///< The whole, as it was at the last subtotal.
    double first_term = 0;
    double largest_term = 0;
  };
  enum class Label : std::uint8_t { None, InText, AmongNumbers };

  Label read_row(std::span<const std::string_view> cells);
  bool read_with_comma(std::string_view cell, double& number);
  double respelt_number(std::string_view cell);
  Verdict judge_top_row(std::span<const std::string_view> cells);
  bool holds_sums(std::span<const std::string_view> cells) const;
  int evidence_of_sums(std::span<const std::string_view> cells) const;
  bool only_counts_rows() const;

  const Layout& layout_;
  std::vector<Column> columns_;
  std::vector<double> plain_numbers_;
  char decimal_mark_;
  std::int64_t rows_ = 0;
  bool has_subtotals_ = false;
  std::string plain_;
};

}  // namespace tsrun::csv

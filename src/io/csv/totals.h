#pragma once

#include "io/csv/column_statistics.h"
#include "io/csv/layout.h"

namespace tsrun::csv {

/// Tells rows of totals from rows of data, by their labels and by the numbers in the rows above.
class Totals {
 public:
  enum class Verdict : std::uint8_t {
    Data,
    Totals,
    /// It has a label and the sums, but chance could have given them.
    SmallSums,
    /// The first row has a label, and too many rows below it to check it.
    LabelOnTop,
    // These three leave a doubt only at the foot of the table.
    LabelWithoutSums,
    SumsWithoutLabel,
    Statistics,
  };

  explicit Totals(const Layout& layout);

  /// Where a row stands in its table.
  struct Place {
    bool may_be_last = false;
    bool stands_apart = false;  ///< There is a blank line above it.
  };

  /// Reads the numbers of a row. One without a label is looked into only if it may be the last.
  Verdict judge(std::span<const std::string_view> cells, Place place);
  // One of these says what became of the row that was judged.
  void add_row();
  void leave_out_row();

  /// A cell of that row, if it was read and is a finite number without groups of thousands, or else
  /// NaN. It spares reading the cell twice.
  double plain_number(std::size_t column) const { return plain_numbers_[column]; }
  /// The decimal mark that those were read with.
  char decimal_mark() const { return decimal_mark_; }

 private:
  using Cells = std::span<const std::string_view>;

  struct Column {
    std::size_t position;
    ColumnKind kind;
    double cell = 0;  ///< NaN if it is no number.
    ColumnStatistics whole;
    ColumnStatistics group;  ///< Since the last subtotal, if there is one.
    double first_term = 0;
    /// Labels that rows of data have, such as the "average" among "poor" and "good".
    std::vector<std::string> categories;
  };
  struct Label : TotalLabel {
    std::size_t column = 0;  ///< Among `columns_`.
    std::string cell;
  };
  /// How well the numbers of a row bear out its label.
  struct Evidence {
    int hits = 0;
    int misses = 0;
    double chance = 1;  ///< Roughly, that a row of data would do as well.
    bool has_sum = false;

    bool holds() const { return hits > 0 && hits >= misses; }
  };

  Totals(const Layout& layout, char decimal_mark);
  void find_categories();
  void add_category(const Label& label);
  std::vector<std::string_view> sample_row(std::size_t index) const;

  void read_row(Cells cells);
  void read_label(std::string_view cell, std::size_t column);
  bool read_with_comma(std::string_view cell, double& number);
  double respelt_number(std::string_view cell);

  Verdict judge_top_row(Cells cells, const Label& label) const;
  Verdict judge_labelled(Cells cells, const Label& label) const;
  static Verdict weigh(const Label& label, const Evidence& evidence);
  Evidence evidence_for(const Label& label, Cells cells) const;
  bool follows_totals(const Label& label) const;
  bool names_group(const Label& label) const;
  bool may_hold_weighted_means() const;
  bool only_counts_rows() const;
  int evidence_without_label(Cells cells) const;

  const Layout& layout_;
  std::vector<Column> columns_;
  std::vector<double> plain_numbers_;
  char decimal_mark_;
  std::int64_t rows_ = 0;
  std::optional<Label> label_;  ///< Of the row that was read.
  /// Where the last row of totals had its label, and how many rows of data were above it.
  std::optional<std::size_t> totals_column_;
  std::int64_t rows_above_totals_ = 0;
  std::string plain_;
};

}  // namespace tsrun::csv

#pragma once

#include "tools/batch/row_walk.h"
#include "tools/report/series.h"

namespace tsrun {

/// How alike one output of two models is, row by row.
class Likeness {
 public:
  /// Gives whether it is the worst row so far.
  bool add(const batch::RowPlace& place, const Tensor& got, const Tensor& want);

  std::int64_t rows() const { return rows_; }
  /// The cosine of one number with another only compares their signs.
  bool is_one_number() const { return kind_ == Kind::Numbers; }
  /// Only floats have these two.
  std::optional<double> cosine_mean() const;
  std::optional<double> cosine_min() const;
  /// The share of rows with the same argmax along the last axis; or unless it has floats, with the
  /// same values. A single float has none.
  std::optional<double> agreement() const;

  /// What the next two are about.
  std::string_view measure() const;
  /// Those that differ most, each with that measure.
  std::vector<batch::LowestRows::Entry> worst_rows() const;
  const RowSeries& by_row() const { return by_row_; }
  /// The reference's class down, and the candidate's across.
  const Confusion& confusion() const { return confusion_; }

 private:
  enum class Kind : std::uint8_t { Vectors, Numbers, Labels };

  bool has_same_classes(const Tensor& got, const Tensor& want);

  Kind kind_ = Kind::Vectors;
  std::int64_t rows_ = 0;
  std::int64_t agreeing_ = 0;
  double cosine_total_ = 0;
  double cosine_min_ = 1;
  batch::LowestRows worst_;  ///< By the cosine, or by the negated measure.
  RowSeries by_row_;
  Confusion confusion_;
};

}  // namespace tsrun

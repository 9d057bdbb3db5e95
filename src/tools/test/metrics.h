#pragma once

#include "io/document/document.h"
#include "tools/batch/row_walk.h"
#include "tools/test/result.h"

namespace tsrun {

/// One entry under a case's `metrics`.
struct Metric {
  enum class Kind : std::uint8_t { Mean, Min, Max, Sum, Auc };

  std::string name;
  Kind kind = Kind::Mean;
  std::vector<Doc> expressions;  ///< One, or for Auc the label and the score.
};

Metric read_metric(const Doc::Entry& entry);

/// A metric over the rows so far. Only that of an AUC grows with them.
class Tally {
 public:
  /// The results of its expressions are those from `first_result` on. If it `compares`, the two
  /// sides of its `==` follow.
  Tally(const Metric& metric, std::size_t first_result, bool compares)
      : metric_(metric), first_(first_result), compares_(compares) {}

  void add(const batch::RowPlace& place, const batch::RowResults& results);
  /// Throws for an AUC that has seen only one class.
  Measure measure();
  /// Whether more of it is better, as far as its kind tells.
  std::optional<bool> should_be_high() const;
  /// Whether it counts truths, or is an AUC.
  bool is_share() const { return has_truths_ || metric_.kind == Metric::Kind::Auc; }
  /// A sentence on the rows that pull it down, or else up.
  std::string worst_rows(bool is_too_low, const std::string& source) const;

 private:
  double value();
  void add_classes(const batch::RowResults& results);
  double add_values(const batch::RowResults& results);
  void add_scores(const batch::RowPlace& place, const batch::RowResults& results);
  double area_under_curve();

  const Metric& metric_;
  std::size_t first_;
  bool compares_;
  bool has_truths_ = false;
  RowSeries by_row_;
  Confusion confusion_;
  std::int64_t rows_ = 0;
  long double total_ = 0;

  batch::LowestRows lowest_;                   ///< For an AUC, of the positives.
  batch::LowestRows highest_;                  ///< Negated. For an AUC, of the negatives.
  std::array<std::vector<double>, 2> scores_;  ///< By label.
};

}  // namespace tsrun

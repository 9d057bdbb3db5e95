#include "tools/diff/likeness.h"

namespace tsrun {
namespace {

/// A masked logit or an infinity that both have counts for nothing. Two zeros are alike.
double cosine_of(const Tensor& got, const Tensor& want) {
  constexpr double masked = -1e4;
  // The squares of float64 values may lie beyond float64.
  long double product = 0;
  long double ours = 0;
  long double theirs = 0;
  for (std::int64_t i = 0, count = got.count(); i < count; ++i) {
    const long double a = got.number_at(i);
    const long double b = want.number_at(i);
    if (a == b && (a <= masked || std::isinf(a))) continue;
    product += a * b;
    ours += a * a;
    theirs += b * b;
  }
  if (!std::isnan(product) && (ours == 0 || theirs == 0)) return ours == theirs ? 1 : 0;
  return std::clamp(static_cast<double>(product / std::sqrt(ours * theirs)), -1.0, 1.0);
}

/// The last size above 1, since a convolution gives its classes as [1000, 1, 1].
std::int64_t classes_in(const Tensor& scores) {
  std::int64_t classes = 1;
  for (const std::int64_t size : scores.shape()) classes = size > 1 ? size : classes;
  return classes;
}

/// -1 if one of them is NaN.
std::int64_t argmax_in(const Tensor& tensor, std::int64_t start, std::int64_t count) {
  std::int64_t best = 0;
  double largest = -HUGE_VAL;
  for (std::int64_t i = 0; i < count; ++i) {
    const double number = tensor.number_at(start + i);
    if (std::isnan(number)) return -1;
    if (number > largest) std::tie(best, largest) = std::pair(i, number);
  }
  return best;
}

}  // namespace

bool Likeness::add(const batch::RowPlace& place, const Tensor& got, const Tensor& want) {
  if (rows_++ == 0)
    kind_ = !is_float(want.dtype()) ? Kind::Labels
            : want.count() == 1     ? Kind::Numbers
                                    : Kind::Vectors;
  const bool fits = got.shape() == want.shape() &&
                    (got.dtype() == DType::String) == (want.dtype() == DType::String);
  const bool agrees = fits && has_same_classes(got, want);
  agreeing_ += agrees ? 1 : 0;
  double score = agrees ? 0 : -1;
  if (kind_ != Kind::Labels) {
    score = fits ? cosine_of(got, want) : 0;
    cosine_total_ += score;
    if (batch::is_lower(score, cosine_min_)) cosine_min_ = score;
  }
  if (kind_ == Kind::Numbers)
    score = fits && want.count() == 1 ? -std::abs(got.number_at(0) - want.number_at(0)) : NAN;
  by_row_.add(kind_ == Kind::Vectors ? score : -score);
  const bool is_worst = worst_.rows().empty() || batch::is_lower(score, worst_.rows()[0].first);
  worst_.add(score, place);
  return is_worst;
}

bool Likeness::has_same_classes(const Tensor& got, const Tensor& want) {
  const std::int64_t width = kind_ == Kind::Labels ? 1 : classes_in(want);
  bool are_same = true;
  for (std::int64_t start = 0; kind_ != Kind::Numbers && start < want.count(); start += width) {
    const auto class_in = [&](const Tensor& tensor) {
      return kind_ == Kind::Labels ? class_name(tensor, start)
                                   : cat(argmax_in(tensor, start, width));
    };
    const std::string ours = class_in(got);
    const std::string theirs = class_in(want);
    are_same = are_same && ours == theirs && (kind_ == Kind::Labels || ours != "-1");
    if (want.count() == width) confusion_.add(theirs, ours);
  }
  return are_same;
}

std::optional<double> Likeness::cosine_mean() const {
  return kind_ != Kind::Labels ? std::optional(cosine_total_ / static_cast<double>(rows_))
                               : std::nullopt;
}

std::optional<double> Likeness::cosine_min() const {
  return kind_ != Kind::Labels ? std::optional(cosine_min_) : std::nullopt;
}

std::optional<double> Likeness::agreement() const {
  if (kind_ == Kind::Numbers) return std::nullopt;
  return static_cast<double>(agreeing_) / static_cast<double>(rows_);
}

std::string_view Likeness::measure() const {
  constexpr std::array<std::string_view, 3> names = {"cosine", "difference", "disagreement"};
  return names[static_cast<int>(kind_)];
}

std::vector<batch::LowestRows::Entry> Likeness::worst_rows() const {
  std::vector<batch::LowestRows::Entry> rows = worst_.rows();
  std::erase_if(rows,
                [&](const auto& row) { return row.first == (kind_ == Kind::Vectors ? 1 : 0); });
  for (auto& [score, place] : rows) score = kind_ == Kind::Vectors ? score : -score;
  return rows;
}

}  // namespace tsrun

#include "tools/test/metrics.h"

#include <cmath>

namespace tsrun {
namespace {

using Kind = Metric::Kind;

using batch::is_lower;
using batch::LowestRows;

std::string listed(const LowestRows& worst, double sign, const std::string& source) {
  std::vector<std::string> texts;
  for (const auto& [value, place] : worst.rows())
    texts.push_back(cat(place.text(source), " (", significant(sign * value, 4), ")"));
  return join(texts);
}

}  // namespace

Metric read_metric(const Doc::Entry& entry) {
  const Doc& doc = entry.value;
  if (!doc.is(Doc::Kind::Map)) return {entry.name(), Kind::Mean, {doc}};
  const std::vector<std::string> kinds = {"mean", "min", "max", "sum", "auc"};
  if (auto errors = doc.unknown_keys(kinds, "a metric"); !errors.empty())
    throw ErrorList(std::move(errors));
  if (doc.as_map("").size() != 1)
    throw Error("a metric has exactly one of ", join(kinds)).at(doc.span());
  const Doc::Entry& only = doc.as_map("")[0];
  const auto kind = static_cast<Kind>(std::ranges::find(kinds, only.name()) - kinds.begin());
  if (kind != Kind::Auc) return {entry.name(), kind, {only.value}};
  const std::span<const Doc> pair = one_or_many(only.value);
  if (pair.size() != 2)
    throw Error("'auc' takes a label and a score")
        .at(only.value.span())
        .hint(R"(as in {auc: [label, "probs[..., 1]"]})");
  return {entry.name(), kind, {pair.begin(), pair.end()}};
}

void Tally::add(const batch::RowPlace& place, const batch::RowResults& results) {
  for (std::size_t i = 0; i < metric_.expressions.size(); ++i) {
    const bool has_text = results.tensor(first_ + i).dtype() == DType::String;
    if (has_text || results.size(first_ + i) == 0)
      throw Error("the metric '", metric_.name, "' needs numbers or truths, but this is ",
                  has_text ? "text" : "empty")
          .at(metric_.expressions[i].span());
  }
  ++rows_;
  has_truths_ = results.tensor(first_).dtype() == DType::Bool;
  if (metric_.kind == Kind::Auc) return add_scores(place, results);
  const double value = add_values(results);
  lowest_.add(value, place);
  highest_.add(-value, place);
  by_row_.add(value);
  if (compares_) add_classes(results);
}

void Tally::add_classes(const batch::RowResults& results) {
  const std::size_t left = first_ + 1;
  const std::size_t right = first_ + 2;
  if (results.size(left) != 1 || results.size(right) != 1 || is_float(results.tensor(left).dtype()))
    return;
  confusion_.add(class_name(results.tensor(right), results.start(right)),
                 class_name(results.tensor(left), results.start(left)));
}

/// Gives what the row counts as.
double Tally::add_values(const batch::RowResults& results) {
  double value = results.number(first_, 0);
  for (std::int64_t i = 1; i < results.size(first_); ++i) {
    const double next = results.number(first_, i);
    if (metric_.kind != Kind::Min && metric_.kind != Kind::Max) {
      value += next;
    } else if (metric_.kind == Kind::Min ? is_lower(next, value) : is_lower(-next, -value)) {
      value = next;
    }
  }
  if (metric_.kind == Kind::Mean) value /= static_cast<double>(results.size(first_));
  total_ += value;
  return value;
}

void Tally::add_scores(const batch::RowPlace& place, const batch::RowResults& results) {
  const std::int64_t count = results.size(first_);
  if (results.size(first_ + 1) != count) {
    throw Error("the metric '", metric_.name, "' has ", counted(results.size(first_ + 1), "score"),
                " for ", counted(count, "label"))
        .at(metric_.expressions[1].span())
        .hint("take the score of the positive class, as in probs[..., 1]");
  }
  for (std::int64_t i = 0; i < count; ++i) {
    const double label = results.number(first_, i);
    const double score = results.number(first_ + 1, i);
    if (label != 0 && label != 1)
      throw Error("a label of the metric '", metric_.name, "' must be 0 or 1, not ", label)
          .at(metric_.expressions[0].span())
          .hint("compare it with the positive class, as in label == 3");
    if (std::isnan(score))
      throw Error("a score of the metric '", metric_.name, "' is NaN")
          .at(metric_.expressions[1].span());
    scores_.at(label == 1 ? 1 : 0).push_back(score);
    label == 1 ? lowest_.add(score, place) : highest_.add(-score, place);
  }
}

/// The chance that a positive scores above a negative, where a tie counts half.
double Tally::area_under_curve() {
  auto& [negatives, positives] = scores_;
  if (negatives.empty() || positives.empty())
    throw Error("the metric '", metric_.name, "' needs both labels, but all are ",
                negatives.empty() ? 1 : 0)
        .at(metric_.expressions[0].span());
  std::ranges::sort(negatives);
  long double wins = 0;
  for (const double score : positives) {
    const auto [first, last] = std::ranges::equal_range(negatives, score);
    wins += static_cast<long double>((first - negatives.begin()) + (last - negatives.begin())) / 2;
  }
  return static_cast<double>(wins / negatives.size() / positives.size());
}

Measure Tally::measure() {
  return {metric_.name, value(), by_row_, confusion_, metric_.expressions[0].as_string("a metric")};
}

double Tally::value() {
  switch (metric_.kind) {
    case Kind::Auc: return area_under_curve();
    case Kind::Min: return lowest_.rows().at(0).first;
    case Kind::Max: return -highest_.rows().at(0).first;
    case Kind::Sum: return static_cast<double>(total_);
    case Kind::Mean: break;
  }
  return static_cast<double>(total_ / rows_);
}

std::optional<bool> Tally::should_be_high() const {
  if (metric_.kind == Kind::Min || metric_.kind == Kind::Auc || compares_) return true;
  if (metric_.kind == Kind::Max) return false;
  return std::nullopt;
}

std::string Tally::worst_rows(bool is_too_low, const std::string& source) const {
  if (metric_.kind == Kind::Auc)
    return cat("the positives with the lowest scores are ", listed(lowest_, 1, source),
               "; the negatives with the highest are ", listed(highest_, -1, source));
  return is_too_low ? cat("'", metric_.name, "' is lowest at ", listed(lowest_, 1, source))
                    : cat("'", metric_.name, "' is highest at ", listed(highest_, -1, source));
}

}  // namespace tsrun

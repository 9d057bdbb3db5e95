#include "io/csv/column_statistics.h"

#include <string>

#include "core/text.h"
#include "io/text/characters.h"

namespace tsrun::csv {

bool ShownNumber::shows(double exact, std::int64_t roundings) const {
  // A sum may have been made in float32.
  const double error = std::abs(value_ - exact) - 1e-6 * std::abs(exact);
  if (error <= 0) return true;
  if (error > 0.01 * std::abs(exact)) return false;
  // Whole numbers count as exact.
  const std::size_t mark = cell_.rfind(decimal_mark_);
  if (mark == std::string_view::npos || !std::ranges::all_of(cell_.substr(mark + 1), is_digit))
    return false;
  const auto decimals = static_cast<double>(cell_.size() - mark - 1);
  return error <= 0.5 * std::pow(10, -decimals) * static_cast<double>(roundings);
}

int ShownNumber::significant_digits() const {
  std::string text = significant(value_, 6);
  text = text.substr(0, text.find('e'));
  std::erase_if(text, [](char c) { return !is_digit(c); });
  return static_cast<int>(text.find_last_not_of('0') - text.find_first_not_of('0') + 1);
}

/// Of the last digit that is not zero: 100 for 1200, and 0.1 for 2.50.
double ShownNumber::last_place() const {
  return std::pow(10, std::floor(std::log10(std::abs(value_))) + 1 - significant_digits());
}

/// As if the data were spread evenly over its range, in steps of that size.
double ShownNumber::chance_of_hitting(double exact, double step,
                                      const ColumnStatistics& numbers) const {
  const double range = std::max(numbers.largest, value_) - std::min(numbers.smallest, value_);
  const double chance =
      std::min(1.0, std::max(step, 2 * std::abs(value_ - exact)) / (range + step));
  const bool is_outside = value_ > numbers.largest || value_ < numbers.smallest;
  return is_outside ? chance / static_cast<double>(std::min<std::int64_t>(numbers.terms + 1, 10))
                    : chance;
}

std::optional<ShownNumber::Match> ShownNumber::match(TotalLabel::Kind kind,
                                                     const ColumnStatistics& numbers) const {
  using Kind = TotalLabel::Kind;
  if (numbers.count == 0 || kind == Kind::Other) return std::nullopt;
  if (kind == Kind::Largest || kind == Kind::Smallest) {
    if (!shows(kind == Kind::Largest ? numbers.largest : numbers.smallest)) return std::nullopt;
    // Data often repeats a number.
    return Match{numbers.smallest < numbers.largest && value_ != 0 ? 0.5 : 1};
  }
  // Each term may have been rounded too.
  if (kind != Kind::Means && shows(numbers.sum, numbers.terms + 1)) {
    if (value_ == 0 || numbers.terms < 2) return Match{1, value_ != 0};
    return Match{chance_of_hitting(numbers.sum, std::min(last_place(), 1.0), numbers), true};
  }
  if (!shows(numbers.mean())) return std::nullopt;
  return Match{value_ == 0 ? 1 : chance_of_hitting(numbers.mean(), last_place(), numbers)};
}

}  // namespace tsrun::csv

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tsrun::csv {

/// What the words in a cell suggest about its row.
struct TotalLabel {
  enum class Kind : std::uint8_t {
    Sums,    ///< Such a row may hold means too, in columns that it makes no sense to add up.
    Margin,  ///< Sums or means, as under the "All" of a pivot table.
    Means,
    Largest,
    Smallest,
    Other,  ///< A statistic that is not checked, such as the median.
  };

  Kind kind = Kind::Sums;
  /// The other words of a phrase: "North" in "North Total", or "disaster" in "total disaster".
  std::string_view rest;

  /// Whether data seldom has such a cell. It often has "average", "all" or "Max".
  bool is_unmistakable() const { return kind == Kind::Sums && rest.empty(); }
};

/// Nothing unless the cell starts or ends with a word such as Total, in one of several languages.
std::optional<TotalLabel> total_label_in(std::string_view cell);

}  // namespace tsrun::csv

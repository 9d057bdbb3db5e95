#pragma once

#include <optional>

namespace tsrun::csv {

/// What the user says about a table. What is not said, the file must show.
struct TableOptions {
  std::optional<bool> has_header;
  std::optional<bool> has_totals;  ///< In its last row.
  /// Whether a row of empty cells is a row of missing values, or else a gap.
  std::optional<bool> keeps_empty_rows;
  bool is_text = false;  ///< Only strings are wanted, so a space separates no cells.
};

}  // namespace tsrun::csv

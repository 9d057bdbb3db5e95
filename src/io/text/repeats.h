#pragma once

#include <string>
#include <vector>

#include "io/text/table.h"

// The layers of a network repeat, under names that differ only in their numbers.

namespace tsrun {

/// A report of up to this many rows is easier to read as it is.
inline constexpr std::size_t most_unfolded_rows = 20;

/// What folding needs to know of a report's row.
struct NamedRow {
  std::vector<std::string> names;
  std::string facts;  ///< All else that must be equal for two rows to be folded.
};

/// Rows that share a line.
struct Repeat {
  std::vector<std::size_t> rows;
  std::string names;  ///< "layer.{0..11}/q, layer.{0..11}/k"
};

/// In the order of their first rows. If the rows are few or the room has no limit, each stays
/// alone.
std::vector<Repeat> find_repeats(const std::vector<NamedRow>& rows, Room room);

/// The names with commas between. In a long list and a limited room, those that repeat are folded.
std::string list_of_names(const std::vector<std::string>& names, Room room);

}  // namespace tsrun

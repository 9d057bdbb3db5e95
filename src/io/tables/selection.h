#pragma once

#include <optional>

#include "io/tables/header.h"

namespace tsrun::tables {

/// The column called `name`, or else all of `name[0]`, `name[1]`, ... in the order of those
/// numbers; failing both, the same in any letter case. None if there is no such column, and an
/// Error if there are two.
Columns columns_named(const Header& header, std::string_view name);

/// The columns with these headings, if the table has them all. Of several with one heading, each is
/// taken in its turn. A column without a heading goes by its number.
std::optional<Columns> columns_headed(const Header& header,
                                      const std::vector<std::string>& headings);

/// The columns that `selection` lists, separated by commas: names, numbers from 1, and ranges
/// FIRST..LAST of either, of which an end may be left out. After a `!` it is all but those, and if
/// it is empty, all. Margins are among them only where the list names them.
Columns select_columns(const Header& header, std::string_view selection);

/// Whether `selection` says what to leave out.
bool is_exclusion(const Header& header, std::string_view selection);

bool has_lists(const Header& header, const Columns& columns);

/// The headings of the columns, or their numbers where they have none.
std::vector<std::string> column_names(const Header& header, const Columns& columns);

}  // namespace tsrun::tables

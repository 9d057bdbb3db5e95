#pragma once

#include "io/csv/reader.h"

namespace tsrun::csv {

/// Positions, counted from 0.
using Columns = std::vector<std::size_t>;

/// The column called `name`, or else all of `name[0]`, `name[1]`, ... in the order of those
/// numbers; failing both, the same in any letter case. None if there is no such column, and an
/// Error if there are two.
Columns columns_named(const Reader& reader, std::string_view name);

/// The columns with these headings, if the table has them all. Of several with one heading, each is
/// taken in its turn. A column without a heading goes by its number.
std::optional<Columns> columns_headed(const Reader& reader,
                                      const std::vector<std::string>& headings);

/// Whether a column is no part of the data: the row index of pandas or R, or an empty column
/// without a heading.
bool is_margin(const Reader& reader, std::size_t column);

/// Whether a column could be the index of rows that pandas has shuffled or filtered.
bool may_be_old_index(const Reader& reader, std::size_t column);

/// The columns that `selection` lists, separated by commas: names, numbers from 1, and ranges
/// FIRST..LAST of either, of which an end may be left out. After a `!` it is all but those, and if
/// it is empty, all. Margins are among them only where the list names them.
Columns select_columns(const Reader& reader, std::string_view selection);

/// Whether `selection` says what to leave out.
bool is_exclusion(const Reader& reader, std::string_view selection);

/// The headings of the columns, or their numbers where they have none.
std::vector<std::string> column_names(const Reader& reader, const Columns& columns);

}  // namespace tsrun::csv

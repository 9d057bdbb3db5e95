#pragma once

#include "formats/csv/reader.h"

namespace tsrun::csv {

/// Positions, counted from 0.
using Columns = std::vector<std::size_t>;

/// The column called `name`, or else all of `name[0]`, `name[1]`, ... in the order of those
/// numbers; failing both, the same in any letter case. None if there is no such column, and an
/// Error if there are two.
Columns columns_named(const Reader& reader, std::string_view name);

/// The columns that `selection` lists, as read_columns() describes it; all if it is empty.
Columns select_columns(const Reader& reader, std::string_view selection);

}  // namespace tsrun::csv

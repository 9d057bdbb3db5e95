#pragma once

#include <optional>
#include <string>

#include "core/convert.h"

namespace tsrun {

/// Whether read_columns() is the reader for this path: .csv or .tsv, perhaps .gz, in any letter
/// case.
bool is_csv_path(const std::string& path);

/// Some columns of a CSV file as a [rows, columns] tensor of `dtype` (any dtype, string and bool
/// too).
///
/// `selection` is a comma-separated list of header names (exact match first, else ignoring case),
/// 1-based column numbers, or ranges FIRST..LAST of either (an end may be left out); or with a
/// leading `!` all but those. A name also stands for the columns `name[0]`, `name[1]`, ...
/// With no selection: the column called `default_name` if there is one, else all.
///
/// Without a dtype: a literal with has_dtype=false (int64 if all are whole-number text, else
/// float64, or bool, or string).
Literal read_columns(const std::string& path, const std::string& selection,
                     const std::string& default_name, std::optional<DType> dtype);

}  // namespace tsrun

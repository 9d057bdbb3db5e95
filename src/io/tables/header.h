#pragma once

#include <string>
#include <vector>

namespace tsrun::tables {

/// What is known of the columns of a table, in any format, before its rows are read.
struct Header {
  struct Column {
    /// It is no part of the data: the row index of pandas or R, or empty and without a heading.
    bool is_margin = false;
    /// It could be the index of rows that pandas has shuffled or filtered.
    bool may_be_old_index = false;
    bool holds_lists = false;
  };

  std::string file;                ///< As messages name it.
  std::vector<std::string> names;  ///< One for each column, or none at all.
  std::vector<Column> columns;

  std::size_t width() const { return columns.size(); }
};

/// Positions, counted from 0.
using Columns = std::vector<std::size_t>;

/// What pandas and readr call an index that they have read as data.
inline bool names_unnamed_index(std::string_view heading) {
  return heading == "Unnamed: 0" || heading.starts_with("Unnamed: 0.") || heading == "...1";
}

}  // namespace tsrun::tables

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tsrun::csv {

struct Row {
  std::int64_t line = 0;
  std::vector<std::string> cells;
};

/// How a table lies in its file, as far as its first lines show.
struct Layout {
  char separator = ',';
  std::vector<std::string> header;  ///< A name for each column, or none at all.
  std::size_t width = 0;            ///< Of the table. It is 0 if the file has none.
  std::int64_t first_line = 1;      ///< Titles and the header are above it.
  std::vector<Row> sample;          ///< The first rows of data.

  /// Whether more lines would not be looked at.
  bool is_final = false;
  /// Whether this could be one column with decimal commas as well as two columns under a title.
  bool is_ambiguous = false;
};

/// `text` is whole lines from the start of a file. Without `has_header` the lines tell.
Layout find_layout(std::string_view text, char usual_separator, std::optional<bool> has_header);

}  // namespace tsrun::csv

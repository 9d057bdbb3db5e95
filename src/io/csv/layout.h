#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/csv/table_options.h"

namespace tsrun::csv {

struct Row {
  std::int64_t line = 0;
  std::vector<std::string> cells;
  bool starts_with_quote = false;
  bool is_indented = false;
};

/// What most of a column's first cells are. Going by the majority makes a mistyped number an error,
/// and not a reason to read the column as text.
enum class ColumnKind : std::uint8_t { Empty, Numbers, Truths, Text };

/// How a table lies in its file, as far as its first lines show.
struct Layout {
  /// How else the first row of the sample could be read.
  enum class Doubt : std::uint8_t {
    None,
    DecimalComma,     ///< It is one number, or two under a title.
    SpacedThousands,  ///< It is one number, or several between spaces.
    NumberedHeader,   ///< It is data, or the numbers of the columns.
    EmptyHeadings,    ///< It is data whose numbers are missing, or a title.
  };

  char separator = ',';
  std::vector<std::string> header;  ///< A name for each column, or none at all.
  std::size_t width = 0;            ///< Of the table. It is 0 if the file has none.
  std::int64_t first_line = 1;      ///< Titles and the header are above it.
  std::vector<Row> sample;          ///< The first rows of data.
  std::vector<ColumnKind> kinds;    ///< One for each column.

  /// Whether more lines would not be looked at.
  bool is_final = false;
  /// Whether the file is laid out for people, as by a title, which pandas and R never write.
  bool is_report = false;
  /// Whether a blank line follows each row, as Python's csv module writes them on Windows.
  bool is_double_spaced = false;
  Doubt doubt = Doubt::None;
};

ColumnKind kind_of(std::span<const Row> rows, std::size_t column);

/// `text` is whole lines from the start of a file.
Layout find_layout(std::string_view text, char usual_separator, const TableOptions& options);

}  // namespace tsrun::csv

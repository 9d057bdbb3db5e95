#include "io/csv/header.h"

#include <algorithm>

#include "io/csv/spelling.h"

namespace tsrun::csv {
namespace {

/// The numbers in a column, sorted. None unless they are whole and no two are the same.
std::vector<std::size_t> row_numbers(const std::vector<Row>& rows, std::size_t column) {
  std::vector<std::size_t> numbers;
  for (const Row& row : rows) {
    const std::string cell = column < row.cells.size() ? row.cells[column] : "";
    // The last may be a row of totals.
    if (&row == &rows.back() && !is_number(cell)) break;
    if (!read_plain(cell, numbers.emplace_back())) return {};
  }
  std::ranges::sort(numbers);
  if (std::ranges::adjacent_find(numbers) != numbers.end()) return {};
  return numbers;
}

/// What pandas calls an index that it turns into a column.
bool names_old_index(std::string_view heading) {
  return heading == "index" || heading == "level_0";
}

/// Whether a column counts the rows, from 0 or from 1, in any order.
bool counts_rows(const std::vector<Row>& rows, std::size_t column) {
  const std::vector<std::size_t> numbers = row_numbers(rows, column);
  if (numbers.empty()) return rows.empty();
  return numbers.front() <= 1 && numbers.back() - numbers.front() == numbers.size() - 1;
}

bool is_margin(const Reader& reader, std::size_t column) {
  const std::vector<std::string>& header = reader.header();
  if (header.size() < 2) return false;
  const std::string& heading = header[column];
  if (tables::names_unnamed_index(heading)) return true;
  if (names_old_index(heading)) return counts_rows(reader.layout().sample, column);
  if (!heading.empty() && !heading.starts_with("Unnamed: ")) return false;
  return reader.layout().kinds[column] == ColumnKind::Empty ||
         std::ranges::all_of(std::span(header).first(column + 1), &std::string::empty);
}

bool may_be_old_index(const Reader& reader, std::size_t column) {
  return reader.header().size() > 1 && names_old_index(reader.header()[column]) &&
         !row_numbers(reader.layout().sample, column).empty();
}

}  // namespace

tables::Header header_of(const Reader& reader) {
  tables::Header header{reader.name(), reader.header()};
  for (std::size_t column = 0; column < reader.width(); ++column)
    header.columns.push_back({is_margin(reader, column), may_be_old_index(reader, column)});
  return header;
}

}  // namespace tsrun::csv

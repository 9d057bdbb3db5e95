#include "io/csv/selection.h"

#include <algorithm>
#include <deque>
#include <map>
#include <numeric>
#include <utility>

#include "io/csv/spelling.h"

namespace tsrun::csv {
namespace {

Columns from_to(std::size_t first, std::size_t end) {
  Columns columns(end - first);
  std::iota(columns.begin(), columns.end(), first);
  return columns;
}

/// Whether `heading` is `name` followed by subscripts such as [0][12].
bool is_part_of(std::string_view heading, std::string_view name) {
  if (!heading.starts_with(name)) return false;
  heading.remove_prefix(name.size());
  return heading.starts_with('[') && heading.ends_with(']') &&
         heading.find_first_not_of("[]0123456789") == std::string_view::npos;
}

/// The numbers in such subscripts.
Ints position_in(std::string_view subscripts) {
  Ints position;
  for (const std::string& piece : split(subscripts, '['))
    std::from_chars(piece.data(), piece.data() + piece.size(), position.emplace_back());
  return position;
}

Error named_twice(std::size_t first, std::size_t second, std::string_view name) {
  return Error("columns ", first + 1, " and ", second + 1, " are both called '", name, "'")
      .hint("pick one by its number");
}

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

Columns without_margins(const Reader& reader, Columns columns) {
  std::erase_if(columns, [&](std::size_t column) { return is_margin(reader, column); });
  return columns;
}

Columns matches(const std::vector<std::string>& header, std::string_view name) {
  Columns whole;
  Columns parts;
  for (std::size_t i = 0; i < header.size(); ++i) {
    if (header[i] == name) whole.push_back(i);
    if (is_part_of(header[i], name)) parts.push_back(i);
  }
  if (whole.size() > 1) throw named_twice(whole[0], whole[1], name);
  std::ranges::sort(parts, {}, [&](std::size_t column) {
    return std::pair(position_in(std::string_view(header[column]).substr(name.size())), column);
  });
  const auto twin = std::ranges::adjacent_find(parts, {}, [&](std::size_t i) { return header[i]; });
  if (whole.empty() && twin != parts.end()) throw named_twice(twin[0], twin[1], header[*twin]);
  return whole.empty() ? parts : whole;
}

/// A name or a number.
Columns find_one(const Reader& reader, std::string_view word) {
  if (Columns named = columns_named(reader, word); !named.empty()) return named;
  std::int64_t number = 0;
  if (read_plain(word, number)) {
    if (number >= 1 && std::cmp_less_equal(number, reader.width()))
      return from_to(number - 1, number);
    throw Error("there is no column ", number, ": they are numbered from 1 to ", reader.width());
  }
  if (word.empty()) throw Error("the list of columns has an empty entry");
  if (reader.header().empty()) {
    throw Error("there is no column '", word, "', because the file has no header")
        .hint("pick columns by their numbers, from 1 to ", reader.width());
  }
  throw Error("there is no column '", word, "'")
      .hint(suggestion(word, reader.header(), "the columns are:"));
}

/// A name, a number or a range.
Columns find_entry(const Reader& reader, std::string_view entry) {
  const std::size_t dots = entry.find("..");
  if (dots == std::string_view::npos || !columns_named(reader, entry).empty()) {
    return find_one(reader, entry);
  }
  const std::string_view from = trimmed(entry.substr(0, dots));
  const std::string_view to = trimmed(entry.substr(dots + 2));
  const std::size_t first = from.empty() ? 0 : find_one(reader, from).front();
  const std::size_t last = to.empty() ? reader.width() - 1 : find_one(reader, to).back();
  if (last < first) {
    throw Error("the range '", entry, "' runs backwards, from column ", first + 1, " to ",
                last + 1);
  }
  Columns columns = from_to(first, last + 1);
  std::erase_if(columns, [&](std::size_t column) {
    const bool is_named = (column == first && !from.empty()) || (column == last && !to.empty());
    return !is_named && is_margin(reader, column);
  });
  return columns;
}

Columns find_list(const Reader& reader, std::string_view list) {
  // A name may have a comma in it.
  if (Columns named = columns_named(reader, list); !named.empty()) return named;
  Columns columns;
  for (const std::string& entry : split(list, ',')) {
    const Columns found = find_entry(reader, trimmed(entry));
    columns.insert(columns.end(), found.begin(), found.end());
  }
  return columns;
}

Columns all_but(const Reader& reader, std::string_view list) {
  std::vector<bool> is_left_out(reader.width());
  for (const std::size_t column : find_list(reader, list)) is_left_out[column] = true;
  Columns columns = without_margins(reader, from_to(0, reader.width()));
  std::erase_if(columns, [&](std::size_t column) { return is_left_out[column]; });
  if (columns.empty()) throw Error("'!", list, "' leaves no column");
  return columns;
}

}  // namespace

Columns columns_named(const Reader& reader, std::string_view name) {
  if (name.empty()) return {};
  try {
    if (Columns exact = matches(reader.header(), name); !exact.empty()) return exact;
    std::vector<std::string> lower = reader.header();
    std::ranges::transform(lower, lower.begin(), lower_case);
    return matches(lower, lower_case(name));
  } catch (Error& error) {
    error.in_file(reader.name());
    throw;
  }
}

std::optional<Columns> columns_headed(const Reader& reader,
                                      const std::vector<std::string>& headings) {
  std::map<std::string, std::deque<std::size_t>> by_heading;
  for (std::size_t column = 0; column < reader.width(); ++column)
    by_heading[column_names(reader, {column})[0]].push_back(column);
  Columns columns;
  for (const std::string& heading : headings) {
    std::deque<std::size_t>& exact = by_heading[heading];
    const Columns found = exact.empty() ? columns_named(reader, heading) : Columns{exact.front()};
    if (found.size() != 1) return std::nullopt;
    columns.push_back(found[0]);
    if (!exact.empty()) exact.pop_front();
  }
  return columns;
}

bool is_margin(const Reader& reader, std::size_t column) {
  const std::vector<std::string>& header = reader.header();
  if (header.size() < 2) return false;
  const std::string& heading = header[column];
  // What pandas and readr call an index that they have read as data.
  if (heading == "Unnamed: 0" || heading.starts_with("Unnamed: 0.") || heading == "...1")
    return true;
  if (names_old_index(heading)) return counts_rows(reader.layout().sample, column);
  if (!heading.empty() && !heading.starts_with("Unnamed: ")) return false;
  return reader.layout().kinds[column] == ColumnKind::Empty ||
         std::ranges::all_of(std::span(header).first(column + 1), &std::string::empty);
}

bool may_be_old_index(const Reader& reader, std::size_t column) {
  return reader.header().size() > 1 && names_old_index(reader.header()[column]) &&
         !row_numbers(reader.layout().sample, column).empty();
}

bool is_exclusion(const Reader& reader, std::string_view selection) {
  return selection.starts_with('!') && columns_named(reader, selection).empty();
}

std::vector<std::string> column_names(const Reader& reader, const Columns& columns) {
  std::vector<std::string> names;
  for (const std::size_t column : columns) {
    const bool has_name = !reader.header().empty() && !reader.header()[column].empty();
    names.push_back(has_name ? reader.header()[column] : cat(column + 1));
  }
  return names;
}

Columns select_columns(const Reader& reader, std::string_view selection) {
  try {
    if (reader.width() == 0) throw Error("the file is empty");
    if (selection.empty()) return without_margins(reader, from_to(0, reader.width()));
    return is_exclusion(reader, selection) ? all_but(reader, selection.substr(1))
                                           : find_list(reader, selection);
  } catch (Error& error) {
    error.in_file(reader.name());
    throw;
  }
}

}  // namespace tsrun::csv

#include "io/tables/selection.h"

#include <algorithm>
#include <deque>
#include <map>
#include <numeric>
#include <utility>

#include "core/error.h"
#include "io/csv/spelling.h"
#include "io/csv/splitter.h"

namespace tsrun::tables {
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

Columns without_margins(const Header& header, Columns columns) {
  std::erase_if(columns, [&](std::size_t column) { return header.columns[column].is_margin; });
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
Columns find_one(const Header& header, std::string_view word) {
  if (Columns named = columns_named(header, word); !named.empty()) return named;
  std::int64_t number = 0;
  if (csv::read_plain(word, number)) {
    if (number >= 1 && std::cmp_less_equal(number, header.width()))
      return from_to(number - 1, number);
    throw Error("there is no column ", number, ": they are numbered from 1 to ", header.width());
  }
  if (word.empty()) throw Error("the list of columns has an empty entry");
  if (header.names.empty()) {
    throw Error("there is no column '", word, "', because the file has no header")
        .hint("pick columns by their numbers, from 1 to ", header.width());
  }
  throw Error("there is no column '", word, "'")
      .hint(suggestion(word, header.names, "the columns are:"));
}

/// A name, a number or a range.
Columns find_entry(const Header& header, std::string_view entry) {
  const std::size_t dots = entry.find("..");
  if (dots == std::string_view::npos || !columns_named(header, entry).empty()) {
    return find_one(header, entry);
  }
  const std::string_view from = csv::trimmed(entry.substr(0, dots));
  const std::string_view to = csv::trimmed(entry.substr(dots + 2));
  const std::size_t first = from.empty() ? 0 : find_one(header, from).front();
  const std::size_t last = to.empty() ? header.width() - 1 : find_one(header, to).back();
  if (last < first) {
    throw Error("the range '", entry, "' runs backwards, from column ", first + 1, " to ",
                last + 1);
  }
  Columns columns = from_to(first, last + 1);
  std::erase_if(columns, [&](std::size_t column) {
    const bool is_named = (column == first && !from.empty()) || (column == last && !to.empty());
    return !is_named && header.columns[column].is_margin;
  });
  return columns;
}

Columns find_list(const Header& header, std::string_view list) {
  // A name may have a comma in it.
  if (Columns named = columns_named(header, list); !named.empty()) return named;
  Columns columns;
  for (const std::string& entry : split(list, ',')) {
    const Columns found = find_entry(header, csv::trimmed(entry));
    columns.insert(columns.end(), found.begin(), found.end());
  }
  return columns;
}

Columns all_but(const Header& header, std::string_view list) {
  std::vector<bool> is_left_out(header.width());
  for (const std::size_t column : find_list(header, list)) is_left_out[column] = true;
  Columns columns = without_margins(header, from_to(0, header.width()));
  std::erase_if(columns, [&](std::size_t column) { return is_left_out[column]; });
  if (columns.empty()) throw Error("'!", list, "' leaves no column");
  return columns;
}

}  // namespace

Columns columns_named(const Header& header, std::string_view name) {
  if (name.empty()) return {};
  try {
    if (Columns exact = matches(header.names, name); !exact.empty()) return exact;
    std::vector<std::string> lower = header.names;
    std::ranges::transform(lower, lower.begin(), lower_case);
    return matches(lower, lower_case(name));
  } catch (Error& error) {
    error.in_file(header.file);
    throw;
  }
}

std::optional<Columns> columns_headed(const Header& header,
                                      const std::vector<std::string>& headings) {
  std::map<std::string, std::deque<std::size_t>> by_heading;
  for (std::size_t column = 0; column < header.width(); ++column)
    by_heading[column_names(header, {column})[0]].push_back(column);
  Columns columns;
  for (const std::string& heading : headings) {
    std::deque<std::size_t>& exact = by_heading[heading];
    const Columns found = exact.empty() ? columns_named(header, heading) : Columns{exact.front()};
    if (found.size() != 1) return std::nullopt;
    columns.push_back(found[0]);
    if (!exact.empty()) exact.pop_front();
  }
  return columns;
}

bool has_lists(const Header& header, const Columns& columns) {
  return std::ranges::any_of(
      columns, [&](std::size_t column) { return header.columns[column].holds_lists; });
}

bool is_exclusion(const Header& header, std::string_view selection) {
  return selection.starts_with('!') && columns_named(header, selection).empty();
}

std::vector<std::string> column_names(const Header& header, const Columns& columns) {
  std::vector<std::string> names;
  for (const std::size_t column : columns) {
    const bool has_name = !header.names.empty() && !header.names[column].empty();
    names.push_back(has_name ? header.names[column] : cat(column + 1));
  }
  return names;
}

Columns select_columns(const Header& header, std::string_view selection) {
  try {
    if (header.width() == 0) throw Error("the file is empty");
    if (selection.empty()) return without_margins(header, from_to(0, header.width()));
    return is_exclusion(header, selection) ? all_but(header, selection.substr(1))
                                           : find_list(header, selection);
  } catch (Error& error) {
    error.in_file(header.file);
    throw;
  }
}

}  // namespace tsrun::tables

#include "formats/csv/selection.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "formats/csv/spelling.h"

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
Dims position_in(std::string_view subscripts) {
  Dims position;
  for (const std::string& piece : split(subscripts, '['))
    std::from_chars(piece.data(), piece.data() + piece.size(), position.emplace_back());
  return position;
}

Columns matches(const std::vector<std::string>& header, std::string_view name) {
  Columns whole;
  Columns parts;
  for (std::size_t i = 0; i < header.size(); ++i) {
    if (header[i] == name) whole.push_back(i);
    if (is_part_of(header[i], name)) parts.push_back(i);
  }
  if (whole.size() > 1) {
    throw Error("columns ", whole[0] + 1, " and ", whole[1] + 1, " are both called '", name, "'")
        .hint("pick one by its number");
  }
  std::ranges::sort(parts, {}, [&](std::size_t column) {
    return std::pair(position_in(std::string_view(header[column]).substr(name.size())), column);
  });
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
  return from_to(first, last + 1);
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
  Columns columns = from_to(0, reader.width());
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

Columns select_columns(const Reader& reader, std::string_view selection) {
  try {
    if (reader.width() == 0) throw Error("the file is empty");
    if (selection.empty()) return from_to(0, reader.width());
    const bool excludes = selection.starts_with('!') && columns_named(reader, selection).empty();
    return excludes ? all_but(reader, selection.substr(1)) : find_list(reader, selection);
  } catch (Error& error) {
    error.in_file(reader.name());
    throw;
  }
}

}  // namespace tsrun::csv

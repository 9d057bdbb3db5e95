#include "io/csv/layout.h"

#include <algorithm>
#include <map>
#include <span>

#include "core/error.h"
#include "io/csv/numbered_header.h"
#include "io/csv/spelling.h"
#include "io/csv/splitter.h"

namespace tsrun::csv {
namespace {

using Rows = std::span<const Row>;

// The sample is `most_rows` long, or shorter if the rows are wide.
constexpr std::size_t most_rows = 200;
constexpr std::size_t fewest_rows = 24;
constexpr std::size_t enough_bytes = std::size_t{32} << 10;

struct Sample {
  char separator = ',';
  std::vector<Row> rows;
  bool is_full = false;
  bool ends_in_blank = false;
};

/// NumPy writes its header and its footer as comments.
bool is_comment(const Row& row) { return row.cells[0].starts_with("# "); }

/// Between spaces, the # of a comment is no cell, and people put commas after the names.
void tidy_spaced_comment(Row& row) {
  if (row.cells.size() < 2 || row.cells[0] != "#") return;
  std::string text = join(row.cells, " ").substr(2);
  std::ranges::replace(text, ',', ' ');
  std::vector<std::string> words = split(text, ' ');
  std::erase(words, "");
  if (words.empty()) words.emplace_back();
  words[0].insert(0, "# ");
  row.cells = std::move(words);
}

Sample take_sample(std::string_view text, char separator) {
  Sample sample{separator};
  Splitter splitter(separator);
  std::int64_t line = 1;
  for (std::size_t at = 0; at < text.size() && !sample.is_full; line += splitter.lines()) {
    const std::size_t size = splitter.split(text.substr(at));
    if (size == 0) break;
    try {
      splitter.mend_encoding(text.substr(at, size));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the reader reports it at this line
    }
    const char first = text[at];
    at += size;
    sample.ends_in_blank = splitter.is_blank();
    if (splitter.is_blank()) continue;
    sample.rows.push_back(
        {line, {splitter.cells().begin(), splitter.cells().end()}, first == '"', first == ' '});
    if (separator == ' ') tidy_spaced_comment(sample.rows.back());
    sample.is_full = sample.rows.size() >= (at > enough_bytes ? fewest_rows : most_rows);
  }
  return sample;
}

std::size_t cell_count(const Row& row) { return row.cells.size(); }
std::size_t used_count(const Row& row) { return used_width(row.cells); }

/// The most frequent width, and of several the one seen last, since titles come first.
std::size_t usual(Rows rows, std::size_t (*width_of)(const Row&)) {
  std::map<std::size_t, int> votes;
  std::size_t best = 0;
  for (const Row& row : rows) {
    const std::size_t width = width_of(row);
    const int count = ++votes[width];
    if (count >= votes[best]) best = width;
  }
  return best;
}

/// The right separator gives many rows of several cells, and many numbers in them.
std::int64_t score(Rows rows) {
  if (usual(rows, cell_count) < 2) return 0;
  std::int64_t points = 0;
  for (const Row& row : rows) {
    if (row.cells.size() > 1) points += 1 + std::ranges::count_if(row.cells, is_number);
  }
  return points;
}

/// Excel's first line "sep=;". Returns 0 without one.
char declared_separator(std::string_view text) {
  std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  if (line.size() == 7 && line.starts_with('"') && line.ends_with('"')) line = line.substr(1, 5);
  const bool declares = line.size() >= 5 && lower_case(line.substr(0, 4)) == "sep=" &&
                        line.find_first_not_of(line[4], 4) == std::string_view::npos;
  return declares ? line[4] : '\0';
}

/// Spaces also stand inside text, so they separate only rows that are mostly numbers, and not those
/// under a single name.
bool is_split_by_spaces(std::vector<Row> rows) {
  std::erase_if(rows, is_comment);
  const std::size_t width = usual(rows, cell_count);
  if (width < 2) return false;
  const bool has_names = std::ranges::none_of(rows[0].cells, is_value);
  const bool may_lack_index = rows[0].starts_with_quote || rows[0].is_indented;
  if (has_names && cell_count(rows[0]) + (may_lack_index ? 1 : 0) < width) return false;
  std::int64_t balance = 0;
  for (const Row& row : Rows(rows).subspan(has_names ? 1 : 0)) {
    balance += std::ranges::count_if(row.cells, is_value);
    if (!row.starts_with_quote) balance -= std::ranges::count_if(row.cells, is_text);
  }
  return balance > 0;
}

Sample best_sample(std::string_view text, char usual_separator, bool is_text) {
  Sample best = take_sample(text, usual_separator);
  std::int64_t best_score = 0;
  // A tie goes to the first: commas are often inside cells, and tabs seldom.
  for (const char separator : {'\t', ';', ',', '|'}) {
    if (text.find(separator) == std::string_view::npos) continue;
    Sample sample = take_sample(text, separator);
    const std::int64_t points = score(sample.rows);
    if (points <= best_score) continue;
    best = std::move(sample);
    best_score = points;
  }
  if (best_score > 0 || is_text || text.find(' ') == std::string_view::npos) return best;
  Sample spaced = take_sample(text, ' ');
  return is_split_by_spaces(spaced.rows) ? spaced : best;
}

/// The first of the row's values, if there are several and they count up by one.
std::optional<std::int64_t> counts_from(const Row& row) {
  std::int64_t first = 0;
  std::int64_t count = 0;
  for (const std::string& cell : row.cells) {
    std::int32_t number = 0;
    if (!is_value(cell)) continue;
    if (!read_plain(cell, number) || (count > 0 && number != first + count)) return std::nullopt;
    if (count++ == 0) first = number;
  }
  return count > 1 ? std::optional(first) : std::nullopt;
}

/// Whether the first of `rows` names columns.
bool starts_with_names(Rows rows) {
  const std::vector<std::string>& cells = rows[0].cells;
  const std::int64_t values = std::ranges::count_if(cells, is_value);
  const bool has_text = std::ranges::any_of(cells, is_text);
  if (values == 0) return has_text;
  if (cells.size() == 2 && (cells[0].empty() || cells[0] == "Unnamed: 0") && cells[1] == "0")
    return true;
  std::int64_t text_above_values = 0;
  for (std::size_t i = 0; rows.size() > 1 && i < std::min(cells.size(), cell_count(rows[1])); ++i) {
    if (is_text(cells[i]) && is_value(rows[1].cells[i])) ++text_above_values;
  }
  // Columns are also named by years, and by positions: pandas writes ",0,1,2".
  const std::optional<std::int64_t> first = counts_from(rows[0]);
  if (first == 0) return cells[0].empty() || text_above_values > 0;
  return (has_text && first >= 1900 && first <= 2100) || text_above_values > values;
}

/// The row of names that stands right above the data, if that is not the first of `rows`.
const Row* later_header(Rows rows, std::size_t width) {
  if (starts_with_names(rows.last(1))) return nullptr;
  for (std::size_t i = 1; i + 1 < rows.size(); ++i) {
    if (used_count(rows[i]) < width) continue;
    if (!starts_with_names(rows.subspan(i))) break;
    if (!starts_with_names(rows.subspan(i + 1))) return &rows[i];
  }
  return nullptr;
}

/// Whether the first row has text only above text, and nothing above numbers, as in "cat,,".
bool may_be_data_without_numbers(Rows rows) {
  if (rows.size() < 2 || cell_count(rows[0]) != cell_count(rows[1]) || is_comment(rows[0]) ||
      rows[1].line > rows[0].line + 1 || starts_with_names(rows.subspan(1)))
    return false;
  bool lacks_number = false;
  for (std::size_t column = 0; column < cell_count(rows[0]); ++column) {
    const ColumnKind kind = kind_of(rows.subspan(1), column);
    if (kind != ColumnKind::Numbers && kind != ColumnKind::Truths) continue;
    if (!is_missing(rows[0].cells[column])) return false;
    // A row index has no heading.
    lacks_number = lacks_number || column > 0;
  }
  return lacks_number && is_text(rows[0].cells[0]);
}

/// A title must differ from the table in form. Otherwise a bad first row would pass for the header
/// and be lost without a word.
bool starts_with_title(Rows rows, std::size_t width) {
  const Row& row = rows[0];
  const auto first = std::ranges::find_if_not(row.cells, &std::string::empty);
  if (first == row.cells.end()) return later_header(rows, width) != nullptr;
  if (rows.size() < 2 || !is_text(*first)) return false;
  if (may_be_data_without_numbers(rows) && later_header(rows, width) == nullptr) return false;
  const bool has_hash = first->starts_with('#');
  const bool is_narrow = used_count(row) < width;
  if (is_narrow && (has_hash || used_count(row) == 1)) return true;
  if (is_comment(row) && cell_count(row) > usual(rows, cell_count)) return true;
  const Row* header = later_header(rows, width);
  if (header == nullptr) return false;
  const bool stands_apart = header->line > header[-1].line + 1 || used_count(header[-1]) == 0;
  return has_hash || is_narrow || stands_apart || cell_count(row) != cell_count(*header);
}

/// Whether a name stands above lines such as 1,5 and 2, as a spreadsheet saves one column.
bool fits_decimal_commas(Rows rows) {
  const auto is_one_number = [](const Row& row) { return is_number(join(row.cells, ",")); };
  const auto is_split = [](const Row& row) { return row.cells.size() > 1; };
  const auto data = std::ranges::find_if(rows, is_one_number);
  return data != rows.begin() && !is_split(data[-1]) && std::any_of(data, rows.end(), is_split) &&
         std::all_of(data, rows.end(), is_one_number);
}

std::vector<std::string> names_in(const Row& row, std::size_t width) {
  std::vector<std::string> names(width);
  for (std::size_t i = 0; i < width; ++i) names[i] = trimmed(row.cells[i]);
  if (names[0].starts_with("# ")) names[0].erase(0, 2);
  return names;
}

/// R's write.table gives no heading, not even an empty one, to the names of its rows. It quotes
/// them, or else they count from 1.
bool has_row_names(Rows rows) {
  if (rows.size() < 2 || !std::ranges::all_of(rows[0].cells, is_text)) return false;
  const bool may_count = rows.size() > 2 && cell_count(rows[0]) > 1;
  for (std::size_t i = 1; i < rows.size(); ++i) {
    const bool is_name = rows[0].starts_with_quote ? rows[i].starts_with_quote
                                                   : may_count && rows[i].cells[0] == cat(i);
    if (!is_name || cell_count(rows[i]) != cell_count(rows[0]) + 1) return false;
  }
  // A title above a quoted table, or a separator at the end of each row, gives the same widths.
  return !starts_with_names(rows.subspan(1)) &&
         std::ranges::any_of(rows.subspan(1),
                             [](const Row& row) { return !row.cells.back().empty(); });
}

/// Between spaces, the empty heading of pandas' index shows only as an indent.
bool has_indented_header(const Sample& sample) {
  const Rows rows = sample.rows;
  return sample.separator == ' ' && rows.size() > 1 && rows[0].is_indented &&
         cell_count(rows[0]) + 1 == usual(rows.subspan(1), cell_count);
}

bool is_double_spaced(const Sample& sample) {
  const auto touch = [](const Row& above, const Row& below) {
    return below.line == above.line + 1;
  };
  return std::ranges::adjacent_find(sample.rows, touch) == sample.rows.end() &&
         (sample.ends_in_blank || sample.rows.size() > 2);
}

/// Whether the first row is a header. If that cannot be told, it is none, and `layout` has a doubt.
bool starts_with_header(Rows rows, Layout& layout) {
  if (starts_with_names(rows)) {
    if (!may_be_data_without_numbers(rows)) return true;
    layout.doubt = Layout::Doubt::EmptyHeadings;
    return false;
  }
  // What numpy.savetxt writes has no numbered header.
  if (layout.separator == ' ' && !rows[0].cells[0].empty()) return false;
  const std::optional<bool> is_numbered = starts_with_column_numbers(rows);
  if (!is_numbered) layout.doubt = Layout::Doubt::NumberedHeader;
  return is_numbered == true;
}

Layout layout_of(Sample sample, std::optional<bool> has_header) {
  Layout layout{.separator = sample.separator, .is_final = sample.is_full};
  if (sample.rows.empty()) return layout;
  layout.is_double_spaced = is_double_spaced(sample);
  if (has_header != false && (has_row_names(sample.rows) || has_indented_header(sample)))
    sample.rows[0].cells.emplace(sample.rows[0].cells.begin());
  Rows rows = sample.rows;
  const std::size_t usual_width = usual(rows, used_count);
  while (has_header != false && starts_with_title(rows, usual_width)) {
    layout.is_report = layout.is_report || !is_comment(rows[0]);
    rows = rows.subspan(1);
  }

  // An empty last cell is a column only if some row fills it.
  const std::size_t widest = used_count(*std::ranges::max_element(rows, {}, used_count));
  layout.width = std::clamp<std::size_t>(widest, 1, rows[0].cells.size());
  // With nothing above the data, its first rows may be those of missing values.
  layout.first_line = rows.size() == sample.rows.size() ? 1 : rows[0].line;
  if (has_header ? *has_header : starts_with_header(rows, layout)) {
    layout.header = names_in(rows[0], layout.width);
    layout.first_line = rows[0].line + 1;
    rows = rows.subspan(1);
  }
  layout.sample.assign(rows.begin(), rows.end());
  for (std::size_t column = 0; column < layout.width; ++column)
    layout.kinds.push_back(kind_of(rows, column));
  return layout;
}

/// Lines such as 1 234 and 56 789 may be one column with spaces between the thousands.
Layout spaced_layout(std::string_view text, const Sample& sample, std::optional<bool> has_header) {
  Layout layout = layout_of(sample, has_header);
  const auto is_one_number = [](const Row& row) { return is_number(join(row.cells, " ")); };
  if (layout.sample.empty() || is_comment(sample.rows[0]) ||
      !std::ranges::all_of(layout.sample, is_one_number))
    return layout;
  const auto has_width = [&](const Row& row) { return cell_count(row) == layout.width; };
  if (!std::ranges::all_of(layout.sample, has_width))
    return layout_of(take_sample(text, '\t'), has_header);
  layout.doubt = Layout::Doubt::SpacedThousands;
  return layout;
}

}  // namespace

ColumnKind kind_of(std::span<const Row> rows, std::size_t column) {
  int numbers = 0;
  int truths = 0;
  int texts = 0;
  for (const Row& row : rows) {
    if (column >= row.cells.size() || is_comment(row)) continue;
    const std::string& cell = row.cells[column];
    if (is_missing(cell) || is_placeholder(cell)) continue;
    ++(is_number(cell) ? numbers : truth_of(cell) ? truths : texts);
  }
  if (texts > numbers + truths) return ColumnKind::Text;
  return numbers > 0 ? ColumnKind::Numbers : truths > 0 ? ColumnKind::Truths : ColumnKind::Empty;
}

Layout find_layout(std::string_view text, char usual_separator, const TableOptions& options) {
  const std::optional<bool> has_header = options.has_header;
  if (const char declared = declared_separator(text)) {
    // The line end stays, so that lines keep their numbers.
    Layout layout =
        layout_of(take_sample(text.substr(text.find_first_of("\r\n")), declared), has_header);
    layout.first_line = std::max<std::int64_t>(layout.first_line, 2);
    layout.is_report = true;
    return layout;
  }
  Sample sample = best_sample(text, usual_separator, options.is_text);
  if (sample.separator == ' ') return spaced_layout(text, sample, has_header);
  if (sample.separator != ',' || !fits_decimal_commas(sample.rows))
    return layout_of(std::move(sample), has_header);
  // Unlike a semicolon, a tab does not vouch for the comma in 1,234.
  Layout layout = layout_of(take_sample(text, '\t'), has_header);
  const auto has_comma = [](const Row& row) { return row.cells[0].find(',') != std::string::npos; };
  if (!layout.sample.empty() && std::ranges::all_of(layout.sample, has_comma))
    layout.doubt = Layout::Doubt::DecimalComma;
  return layout;
}

}  // namespace tsrun::csv

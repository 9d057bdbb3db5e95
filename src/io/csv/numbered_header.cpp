#include "io/csv/numbered_header.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <ranges>
#include <set>

#include "core/text.h"
#include "io/csv/spelling.h"

namespace tsrun::csv {
namespace {

/// What the columns show in which every number has a decimal mark, as the floats of pandas do.
struct FloatColumns {
  std::size_t count = 0;
  bool has_whole = false;  ///< Such as 2.0. A program that writes that would also write 0.0 for 0.
  bool has_long = false;   ///< Computed, and not typed.
  bool has_mixed = false;  ///< Another column has both 1 and 0.5, which pandas does not write.
};

/// Of the columns that the first row has, from `first` on, and in the rows below it.
FloatColumns float_columns(std::span<const Row> rows, std::size_t first) {
  constexpr std::size_t longest_typed = 8;
  const auto has_mark = [](std::string_view cell) {
    return cell.find_first_of(".,e") < cell.size();
  };
  FloatColumns found;
  for (std::size_t column = first; column < rows[0].cells.size(); ++column) {
    std::vector<std::string_view> cells;
    for (const Row& row : rows.subspan(1)) {
      if (column < row.cells.size() && is_number(row.cells[column]))
        cells.emplace_back(row.cells[column]);
    }
    if (std::ranges::none_of(cells, has_mark)) continue;
    if (!std::ranges::all_of(cells, has_mark)) {
      found.has_mixed = true;
      continue;
    }
    ++found.count;
    for (const std::string_view cell : cells) {
      found.has_whole = found.has_whole || cell.ends_with(".0") || cell.ends_with(",0");
      found.has_long = found.has_long || cell.size() > longest_typed;
    }
  }
  return found;
}

/// None unless all cells are numbers.
std::vector<double> numbers_down(std::span<const Row> rows, std::size_t column) {
  std::vector<double> numbers;
  for (const Row& row : rows) {
    if (column >= row.cells.size() || !read_plain(row.cells[column], numbers.emplace_back()))
      return {};
  }
  return numbers;
}

/// None unless all cells are whole numbers as pandas writes them, and no two are the same.
std::vector<std::int64_t> bare_integers(std::span<const std::string> cells) {
  std::vector<std::int64_t> numbers;
  for (const std::string& cell : cells) {
    if (!read_plain(cell, numbers.emplace_back()) || cell != cat(numbers.back())) return {};
  }
  if (std::set(numbers.begin(), numbers.end()).size() < numbers.size()) return {};
  return numbers;
}

/// Whether they are 0, 1, 2, ... in some order. No two are the same.
bool are_positions(const std::vector<std::int64_t>& numbers) {
  return !numbers.empty() && std::ranges::min(numbers) == 0 &&
         std::ranges::max(numbers) == std::ssize(numbers) - 1;
}

bool steps_evenly(const std::vector<double>& numbers) {
  for (std::size_t i = 2; i < numbers.size(); ++i) {
    const double step = numbers[1] - numbers[0];
    if (std::abs(numbers[i] - numbers[i - 1] - step) > 1e-3 * std::abs(step)) return false;
  }
  return numbers.size() > 2;
}

/// As the argument of a function does.
bool rises_or_falls(const std::vector<double>& numbers) {
  return numbers.size() > 2 &&
         (std::ranges::is_sorted(numbers) || std::ranges::is_sorted(numbers, std::greater()));
}

/// Whether the 0 that starts a column lies much further from the others than they from each other.
bool starts_with_stray_zero(const std::vector<double>& numbers) {
  constexpr std::size_t fewest_numbers = 6;
  constexpr double usual_gaps = 8;
  if (numbers.size() < fewest_numbers) return false;
  const auto [least, most] = std::ranges::minmax(std::span(numbers).subspan(1));
  // Labels are small, or all the same.
  if (least < 3 || least == most) return false;
  return least > usual_gaps * (most - least) / static_cast<double>(numbers.size());
}

/// For a first row that starts with an empty cell, as the heading of an index is.
std::optional<bool> heads_indexed_columns(std::span<const Row> rows) {
  std::vector<std::string> index;
  for (const Row& row : rows.subspan(1)) index.push_back(row.cells[0]);
  const bool is_named = std::ranges::all_of(index, is_text);
  // The last may be the label of a total.
  if (!is_named && is_text(index.back())) index.pop_back();
  const std::vector<std::int64_t> row_numbers = bare_integers(index);
  if (are_positions(row_numbers) && std::ranges::is_sorted(row_numbers)) return true;

  std::vector<std::string> headings = rows[0].cells;
  std::erase_if(headings, [](const std::string& cell) { return !is_value(cell); });
  const std::vector<std::int64_t> numbers = bare_integers(headings);
  if (numbers.empty()) return false;
  const FloatColumns floats = float_columns(rows, 1);
  const bool is_index =
      is_named ? std::set(index.begin(), index.end()).size() == index.size() : !row_numbers.empty();
  if (floats.has_whole && !floats.has_mixed) return true;
  if (!is_index) return false;
  const bool counts_up = numbers.size() > 1 && std::ranges::is_sorted(numbers) &&
                         numbers.back() - numbers.front() == std::ssize(numbers) - 1;
  const bool are_floats = floats.count == numbers.size();
  return are_floats && counts_up ? std::optional(true) : std::nullopt;
}

/// For a first row of 0, 1, 2, ... in some order.
std::optional<bool> heads_columns_by_position(std::span<const Row> rows, bool is_in_order) {
  const std::size_t width = rows[0].cells.size();
  bool are_all_even = true;
  for (std::size_t column = 0; column < width; ++column) {
    const ColumnKind kind = kind_of(rows.subspan(1), column);
    // One line of text may be a bad row.
    if (kind == ColumnKind::Truths || (kind == ColumnKind::Text && rows.size() > 2)) return true;
    are_all_even = are_all_even && steps_evenly(numbers_down(rows, column));
  }
  const FloatColumns floats = float_columns(rows, 0);
  if (floats.has_whole && !floats.has_mixed) return true;
  const std::vector<double> first = numbers_down(rows, 0);
  if (are_all_even || (floats.has_mixed && rises_or_falls(first))) return false;
  const bool are_floats = floats.count == width;
  if (are_floats && is_in_order && (floats.has_long || width > 2) && !rises_or_falls(first))
    return true;
  // Labels and counts start with 0, or with 1,0, too often for that alone to raise a doubt.
  const bool is_doubtful = (is_in_order && width > 1) || (are_floats && !steps_evenly(first)) ||
                           (width == 1 && !floats.has_mixed && starts_with_stray_zero(first));
  return is_doubtful ? std::nullopt : std::optional(false);
}

/// Whether the rising `numbers` of the first row may head columns of floats, as years do. A few
/// short rows that someone typed, as 1,2 above 3.5,4.5, raise no doubt.
bool may_head_floats(std::span<const Row> rows, const std::vector<std::int64_t>& numbers) {
  constexpr std::size_t most_typed_rows = 4;
  constexpr std::int64_t largest_typed = 100;
  const FloatColumns floats = float_columns(rows, 0);
  if (floats.count != numbers.size()) return false;
  return floats.has_whole || floats.has_long || rows.size() > most_typed_rows ||
         numbers.back() > largest_typed;
}

}  // namespace

std::optional<bool> starts_with_column_numbers(std::span<const Row> rows) {
  if (rows.size() < 2) return false;
  const std::vector<std::string>& cells = rows[0].cells;
  if (cells.size() > 1 && cells[0].empty()) return heads_indexed_columns(rows);
  const std::vector<std::int64_t> numbers = bare_integers(cells);
  const bool is_in_order = std::ranges::is_sorted(numbers);
  if (are_positions(numbers)) return heads_columns_by_position(rows, is_in_order);
  const bool is_doubtful = numbers.size() > 1 && is_in_order && may_head_floats(rows, numbers);
  return is_doubtful ? std::nullopt : std::optional(false);
}

}  // namespace tsrun::csv

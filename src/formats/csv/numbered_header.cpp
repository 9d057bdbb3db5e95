#include "formats/csv/numbered_header.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/text.h"
#include "formats/csv/spelling.h"

namespace tsrun::csv {
namespace {

/// What the columns show in which every number has a decimal mark, as the floats of pandas do.
struct FloatColumns {
  std::size_t count = 0;
  bool has_whole = false;  ///< Such as 2.0. A program that writes that would also write 0.0 for 0.
  bool has_long = false;   ///< Computed, and not typed.
};

FloatColumns float_columns(std::span<const Row> rows, std::size_t width) {
  constexpr std::size_t longest_typed = 8;
  const auto has_mark = [](std::string_view cell) {
    return cell.find_first_of(".,e") < cell.size();
  };
  FloatColumns found;
  for (std::size_t column = 0; column < width; ++column) {
    std::vector<std::string_view> cells;
    for (const Row& row : rows) {
      if (column < row.cells.size() && is_number(row.cells[column]))
        cells.emplace_back(row.cells[column]);
    }
    if (cells.empty() || !std::ranges::all_of(cells, has_mark)) continue;
    ++found.count;
    for (const std::string_view cell : cells) {
      found.has_whole = found.has_whole || cell.ends_with(".0") || cell.ends_with(",0");
      found.has_long = found.has_long || cell.size() > longest_typed;
    }
  }
  return found;
}

/// Whether a column goes on from its first row in equal steps, as the argument of a function does.
bool steps_evenly(std::span<const Row> rows, std::size_t column) {
  std::vector<double> numbers;
  for (const Row& row : rows) {
    if (column >= row.cells.size() || !read_plain(row.cells[column], numbers.emplace_back()))
      return false;
    if (numbers.size() < 3) continue;
    const double step = numbers[1] - numbers[0];
    if (std::abs(numbers.back() - numbers.end()[-2] - step) > 1e-3 * std::abs(step)) return false;
  }
  return numbers.size() > 2;
}

}  // namespace

std::optional<bool> starts_with_column_numbers(std::span<const Row> rows) {
  const std::vector<std::string>& cells = rows[0].cells;
  const std::span<const Row> below = rows.subspan(1);
  std::vector<bool> is_seen(cells.size());
  bool is_in_order = true;
  for (std::size_t column = 0; column < cells.size(); ++column) {
    std::size_t number = 0;
    if (!read_plain(cells[column], number) || number >= cells.size() || is_seen[number] ||
        cells[column] != cat(number))
      return false;
    is_seen[number] = true;
    is_in_order = is_in_order && number == column;
  }
  if (below.empty()) return false;
  for (std::size_t column = 0; column < cells.size(); ++column) {
    const ColumnKind kind = kind_of(below, column);
    // One line of text may be a bad row.
    if (kind == ColumnKind::Truths || (kind == ColumnKind::Text && below.size() > 1)) return true;
  }
  const FloatColumns floats = float_columns(below, cells.size());
  const bool is_even = steps_evenly(rows, 0);
  if (floats.has_whole || (floats.has_long && !is_even && is_in_order)) return true;
  if (is_in_order && cells.size() > 2 && floats.count == cells.size() && !is_even) return true;
  const auto is_even_column = [&](std::size_t column) { return steps_evenly(rows, column); };
  if (std::ranges::all_of(std::views::iota(std::size_t{0}, cells.size()), is_even_column))
    return false;
  // Labels and counts start with 0, or with 1,0, too often for that alone to raise a doubt.
  const bool is_doubtful =
      (is_in_order && cells.size() > 1) || (floats.count == cells.size() && !is_even);
  return is_doubtful ? std::nullopt : std::optional(false);
}

}  // namespace tsrun::csv

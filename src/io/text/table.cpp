#include "io/text/table.h"

#include <algorithm>
#include <numeric>

#include "core/text.h"
#include "io/text/cutting.h"

namespace tsrun {
namespace {

constexpr std::size_t column_gap = 2;
constexpr std::size_t readable = 17;  ///< What should be left of a cell that is cut.

std::size_t total_of(const std::vector<std::size_t>& widths) {
  return std::accumulate(widths.begin(), widths.end(), column_gap * (widths.size() - 1));
}

}  // namespace

Table::Table(std::vector<std::string> headings) {
  for (std::string& heading : headings) {
    styles_.push_back(heading.starts_with('>')   ? Style::Right
                      : heading.starts_with('~') ? Style::Cut
                                                 : Style::Left);
    if (styles_.back() != Style::Left) heading.erase(0, 1);
  }
  add(headings);
}

void Table::add(const std::vector<std::string>& cells) {
  auto& row = rows_.emplace_back();
  for (const std::string& cell : cells) row.push_back(printable(cell));
  row.resize(styles_.size());
}

void Table::remove_column(const std::string& heading) {
  const auto column = std::ranges::find(rows_[0], heading) - rows_[0].begin();
  if (column == std::ssize(styles_)) return;
  styles_.erase(styles_.begin() + column);
  for (auto& row : rows_) row.erase(row.begin() + column);
}

/// Each column holds its heading, all its numbers, and that percentage of its other cells.
Table::Widths Table::widths(std::size_t percentile) const {
  Widths widths;
  for (std::size_t i = 0; i < styles_.size(); ++i) {
    Widths lengths;
    for (const auto& row : rows_) lengths.push_back(character_count(row[i]));
    std::size_t least = lengths[0];
    std::ranges::sort(lengths);
    if (styles_[i] == Style::Cut) least = std::max(least, std::min(lengths.back(), readable));
    const std::size_t beyond = styles_[i] == Style::Right ? 0 : 100 - percentile;
    widths.push_back(std::max(least, lengths[lengths.size() - 1 - lengths.size() * beyond / 100]));
  }
  return widths;
}

/// Where room is short, a few long cells stick out of their columns rather than widen all lines.
/// In a short table that looks untidy, so it gives up columns first.
Table::Widths Table::widths_for(Room room, bool may_lose_columns) const {
  constexpr std::size_t most_cells = 90;  // Per cent.
  constexpr std::size_t short_table = 30;
  Widths aligned = widths(100);
  const bool stays_aligned =
      room.is_limited()
          ? is_readable(aligned, room.columns) || (may_lose_columns && rows_.size() <= short_table)
          : std::ranges::count(styles_, Style::Cut) == 0 ||
                total_of(aligned) <= Room::on_terminal(0).columns;
  return stays_aligned ? aligned : widths(most_cells);
}

bool Table::is_readable(const Widths& widths, std::size_t columns) const {
  return total_of(squeezed(widths, columns, readable)) <= columns;
}

/// Narrows the widest of the columns that may be cut, but none below `least`. The last column holds
/// names, and so gets twice as much.
Table::Widths Table::squeezed(Widths widths, std::size_t columns, std::size_t least) const {
  for (std::size_t level = columns; level >= least && total_of(widths) > columns; --level) {
    for (std::size_t i = 0; i < widths.size(); ++i) {
      if (styles_[i] == Style::Cut)
        widths[i] = std::min(widths[i], i + 1 == widths.size() ? 2 * level : level);
    }
  }
  return widths;
}

/// A cell that is wider than its column pushes the next ones on, until padding makes up for it.
std::string Table::line(const std::vector<std::string>& row, const Widths& widths,
                        Room room) const {
  std::string text;
  std::size_t used = 0;
  for (std::size_t i = 0, start = 0; i < row.size(); start += widths[i++] + column_gap) {
    std::size_t place = i == 0 ? 0 : std::max(start, used + column_gap);
    const std::size_t space =
        i + 1 < row.size() ? widths[i] : room.columns - std::min(place, room.columns);
    const std::string cell =
        room.is_limited() && styles_[i] == Style::Cut ? cut_to(row[i], space) : row[i];
    const std::size_t length = character_count(cell);
    if (length == 0) continue;
    if (styles_[i] == Style::Right) place = std::max(place, start + widths[i] - length);
    text.append(place - used, ' ') += cell;
    used = place + length;
  }
  return text.substr(0, text.find_last_not_of(' ') + 1) + "\n";
}

std::string Table::text(Room room, const std::vector<std::string>& expendable) const {
  constexpr std::size_t narrowest = 6;
  Widths chosen = widths_for(room, !expendable.empty());
  if (room.is_limited()) {
    if (!expendable.empty() && !is_readable(chosen, room.columns)) {
      Table narrower = *this;
      narrower.remove_column(expendable[0]);
      return narrower.text(room, {expendable.begin() + 1, expendable.end()});
    }
    chosen = squeezed(chosen, room.columns, narrowest);
  }
  std::string text;
  for (const auto& row : rows_) text += line(row, chosen, room);
  return text;
}

}  // namespace tsrun

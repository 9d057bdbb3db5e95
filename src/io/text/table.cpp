#include "io/text/table.h"

#include <algorithm>
#include <numeric>

#include "core/text.h"

namespace tsrun {
namespace {

constexpr std::size_t gap = 2;
constexpr std::string_view dots = "...";

std::size_t total_of(const std::vector<std::size_t>& widths) {
  return std::accumulate(widths.begin(), widths.end(), gap * (widths.size() - 1));
}

/// Where the character of that number starts.
std::size_t offset_of(std::string_view text, std::size_t character) {
  std::size_t offset = 0;
  while (character-- > 0) offset += std::max<std::size_t>(utf8_length(text.substr(offset)), 1);
  return offset;
}

std::string without_middle(const std::string& text, std::size_t columns) {
  const std::size_t length = character_count(text);
  const std::size_t kept = std::max(columns, dots.size()) - dots.size();
  if (length <= kept + dots.size()) return text;
  // Half the name of a fused op would tell nothing.
  const std::string head = text.substr(0, offset_of(text, kept));
  if (const auto plus = head.rfind('+'); plus != std::string::npos && 2 * plus >= head.size())
    return cat(head.substr(0, plus + 1), dots);
  const std::size_t tail = kept / 4;
  return cat(text.substr(0, offset_of(text, kept - tail)), dots,
             text.substr(offset_of(text, length - tail)));
}

/// Where the commas of a list stand. Those of a shape do not count.
std::vector<std::size_t> ends_of_items(std::string_view text) {
  std::vector<std::size_t> ends;
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    depth += text[i] == '[' ? 1 : text[i] == ']' ? -1 : 0;
    if (depth == 0 && text.substr(i).starts_with(", ")) ends.push_back(i);
  }
  return ends;
}

}  // namespace

std::string cut_to(const std::string& text, std::size_t columns) {
  if (character_count(text) <= columns) return text;
  const std::vector<std::size_t> ends = ends_of_items(text);
  for (std::size_t items = std::min(ends.size(), columns); items > 0; --items) {
    const std::string head = text.substr(0, ends[items - 1]);
    const bool is_open = std::ranges::count(head, '(') > std::ranges::count(head, ')');
    const std::string rest = cat(" +", ends.size() + 1 - items, is_open ? ")" : "");
    if (character_count(head) + rest.size() <= columns) return head + rest;
    if (items == 1 && columns > rest.size() + dots.size())
      return without_middle(head, columns - rest.size()) + rest;
  }
  return without_middle(text, columns);
}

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
    const std::size_t heading = lengths[0];
    std::ranges::sort(lengths);
    const std::size_t beyond = styles_[i] == Style::Right ? 0 : 100 - percentile;
    widths.push_back(
        std::max(heading, lengths[lengths.size() - 1 - lengths.size() * beyond / 100]));
  }
  return widths;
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
  for (std::size_t i = 0, start = 0; i < row.size(); start += widths[i++] + gap) {
    std::size_t place = i == 0 ? 0 : std::max(start, used + gap);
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
  constexpr std::size_t most_cells = 90;  // Per cent. A few long ones should not widen all lines.
  constexpr std::size_t readable = 18;
  constexpr std::size_t narrowest = 6;
  Widths chosen = widths(100);
  const bool may_be_ragged = room.is_limited() || std::ranges::count(styles_, Style::Cut) > 0;
  if (may_be_ragged && total_of(chosen) > (room.is_limited() ? room : Room::on_terminal(0)).columns)
    chosen = widths(most_cells);
  if (room.is_limited()) {
    if (!expendable.empty() && total_of(squeezed(chosen, room.columns, readable)) > room.columns) {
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

#pragma once

#include <string>
#include <vector>

namespace tsrun {

/// How much a report may print.
struct Room {
  std::size_t columns = 0;  ///< Without a limit, nothing is cut, folded or left out.

  /// For a terminal of that width. With 0, for a file or a pipe.
  static Room on_terminal(int width) { return {width > 0 ? static_cast<std::size_t>(width) : 120}; }
  bool is_limited() const { return columns > 0; }
};

/// Aligned columns for a terminal.
class Table {
 public:
  /// A heading that starts with > stands over a column that is aligned to the right, and one with ~
  /// over a column whose cells may be cut short.
  explicit Table(std::vector<std::string> headings);

  void add(const std::vector<std::string>& cells);
  void remove_column(const std::string& heading);

  /// Where cutting cells would not be enough, the `expendable` columns go, in that order. A cell
  /// that may not be cut can still make its line too long.
  std::string text(Room room = {}, const std::vector<std::string>& expendable = {}) const;

 private:
  enum class Style : char { Left, Right, Cut };
  using Widths = std::vector<std::size_t>;

  Widths widths(std::size_t percentile) const;
  Widths widths_for(Room room, bool may_lose_columns) const;
  bool is_readable(const Widths& widths, std::size_t columns) const;
  Widths squeezed(Widths widths, std::size_t columns, std::size_t least) const;
  std::string line(const std::vector<std::string>& row, const Widths& widths, Room room) const;

  std::vector<Style> styles_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace tsrun

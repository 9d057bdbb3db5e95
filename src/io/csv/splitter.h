#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/source.h"

namespace tsrun::csv {

/// Without the spaces, tabs and no-break spaces around it.
std::string_view trimmed(std::string_view text);

/// How many cells there are up to the last that is not empty.
template <class Cells>
std::size_t used_width(const Cells& cells) {
  std::size_t width = cells.size();
  while (width > 0 && cells[width - 1].empty()) --width;
  return width;
}

/// Cuts records into cells, as RFC 4180 has them. Spaces outside quotes are dropped, and a quote
/// that does not enclose a whole cell is an ordinary character. The separator ' ' stands for any
/// run of spaces and tabs.
class Splitter {
 public:
  explicit Splitter(char separator);

  /// Splits the record at the start of `text`, which must end in a line end. Returns its length,
  /// or 0 if a quote in it is still open.
  std::size_t split(std::string_view text);

  /// Splits a record again, as Windows-1252, unless it is UTF-8.
  void mend_encoding(std::string_view record);

  /// These last until the next split, and as long as its text.
  std::vector<std::string_view>& cells() { return cells_; }
  const std::vector<std::string_view>& cells() const { return cells_; }

  /// How many lines the record takes.
  std::int64_t lines() const { return lines_; }

  /// Whether all cells are empty. A lone "" is how a table of one column holds an empty cell.
  bool is_blank() const { return used_width(cells_) == 0 && (cells_.size() > 1 || !has_quotes_); }

 private:
  const char* skip_spaces(const char* at) const;
  bool pass_separator(const char*& at) const;
  const char* take_plain(const char* at);
  const char* take_quoted(const char* quote, const char* end);
  void unescape(std::size_t record_size);

  char separator_;
  std::array<bool, 256> ends_cell_{};
  std::vector<std::string_view> cells_;
  std::vector<std::size_t> escaped_;  ///< The cells with a doubled quote or a line end in them.
  std::string unescaped_;
  SourcePtr mended_;
  std::int64_t lines_ = 0;
  bool has_quotes_ = false;
};

}  // namespace tsrun::csv

#pragma once

#include <span>

#include "core/error.h"
#include "io/csv/layout.h"
#include "io/csv/line_stream.h"
#include "io/csv/splitter.h"
#include "io/csv/table_options.h"
#include "io/csv/totals.h"

namespace tsrun::csv {

/// The rows of a table in a file, a pipe or, for "-", standard input, in constant memory:
///     for (Reader reader(path); reader.next();) use(reader.cells());
class Reader {
 public:
  /// Works out the layout, for which it waits only until the first row of data has arrived.
  explicit Reader(const std::string& path);
  /// The same for the stream of `path`.
  Reader(const std::string& path, std::unique_ptr<LineStream> stream, const TableOptions& options);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  const Layout& layout() const { return layout_; }
  /// A name for each column, or none at all.
  const std::vector<std::string>& header() const { return layout_.header; }
  /// It is 0 for a file without a table.
  std::size_t width() const { return layout_.width; }

  /// Moves to the next row of data, past blank lines, comments and totals, and returns false if
  /// there is none. A row that may or may not be data is an Error. After an Error it goes on with
  /// the next row; if the fault was in the stream itself, there is none.
  bool next();
  /// Whether an Error was such a fault.
  bool is_broken() const { return is_broken_; }
  /// At the end: how many rows of empty cells were left out after the last row of data.
  std::int64_t trailing_empty_rows() const { return width() > 1 ? gap_.rows : 0; }

  /// Whether the next row, or the end, has begun to arrive. If not, it is time to flush results.
  bool is_ready() { return look_ahead(false); }
  std::optional<double> progress() const { return stream_->progress(); }

  /// Always width() cells, in UTF-8. They last until next() or is_ready() is called.
  std::span<const std::string_view> cells() const { return splitter_.cells(); }
  /// It has read some of the cells as numbers.
  const Totals& totals() const { return totals_; }
  /// Whether the row comes right after a blank line or totals, as a note below a table does.
  bool stands_apart() const { return stands_apart_; }
  /// Throws if the row ends before that column, whose cell is then empty.
  void require_cell(std::size_t column) const;
  /// Where the row starts, counted from 1.
  std::int64_t line() const { return line_; }

  /// "column 'name'" or "column 3", for messages.
  std::string column_label(std::size_t column) const;
  /// The file, as messages name it.
  const std::string& name() const { return name_; }
  /// "file:line" of the row, for Error::in_file().
  std::string place() const { return cat(name_, ":", line_); }

 private:
  enum class Found : std::uint8_t { Nothing, Row, Fault, End };
  /// What may stand below the last row of a table, apart from blank lines.
  enum class Footer : std::uint8_t { Comments, NotesAndTotals };
  /// Rows of empty cells. They are in doubt once it is known that the table goes on.
  struct Gap {
    std::int64_t line = 0;
    std::int64_t rows = 0;
    bool is_in_doubt = false;
  };

  std::string_view unread() const { return std::string_view(text_).substr(at_); }
  Layout read_layout();
  bool look_ahead(bool waits);
  bool stream_is_ready(int milliseconds);
  bool has_text(int milliseconds);
  bool read_more();
  bool take_record();
  bool holds_data();
  bool is_comment() const;
  bool has_empty_cells() const;
  bool empty_row_holds_data();
  bool holds_totals();
  std::optional<bool> is_at_foot(Footer footer, int milliseconds);
  bool belongs_to(Footer footer, std::string_view record, const Splitter& splitter) const;
  void hold_record();
  void fit_to_width();

  std::string name_;
  TableOptions options_;
  std::unique_ptr<LineStream> stream_;
  std::string text_;
  std::size_t at_ = 0;
  bool has_ended_ = false;
  bool has_failed_ = false;
  bool is_broken_ = false;
  bool ended_in_return_ = false;  ///< Of the text read so far, so a line feed may belong to it.
  std::int64_t line_ = 0;
  std::int64_t next_line_ = 1;
  Layout layout_;
  Splitter splitter_;
  Totals totals_;

  // The record that was taken last. It may be ahead of line().
  std::string_view record_;
  std::string held_record_;  ///< A copy, for while more text is read.
  std::int64_t record_line_ = 0;
  std::size_t written_cells_ = 0;
  bool stands_apart_ = false;
  bool follows_data_ = true;
  Found found_ = Found::Nothing;
  std::optional<Error> fault_;
  Gap gap_;
  std::optional<Error> doubt_;  ///< About a row that was handed over, should it be the last.
};

}  // namespace tsrun::csv

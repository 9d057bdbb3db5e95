#pragma once

#include <span>

#include "core/error.h"
#include "formats/csv/layout.h"
#include "formats/csv/line_stream.h"
#include "formats/csv/splitter.h"

namespace tsrun::csv {

/// The rows of a CSV or TSV file, a pipe or, for "-", standard input, in constant memory:
///     for (Reader reader(path); reader.next();) use(reader.cells());
class Reader {
 public:
  /// Works out the layout, for which it waits only until the first row of data has arrived.
  explicit Reader(const std::string& path);
  /// The same for the stream of `path`. `has_header` overrules what the first rows suggest.
  Reader(const std::string& path, std::unique_ptr<LineStream> stream,
         std::optional<bool> has_header);

  const Layout& layout() const { return layout_; }
  /// A name for each column, or none at all.
  const std::vector<std::string>& header() const { return layout_.header; }
  /// It is 0 for a file without a table.
  std::size_t width() const { return layout_.width; }

  /// Moves to the next row that is not blank, and returns false if there is none. After an Error
  /// it goes on with the next row; if the fault was in the stream itself, there is none.
  bool next();
  /// Whether an Error was such a fault.
  bool is_broken() const { return is_broken_; }

  /// Whether the next row, or the end, has begun to arrive. If not, it is time to flush results.
  bool is_ready();
  std::optional<double> progress() const { return stream_->progress(); }

  /// Always width() cells, in UTF-8. They last until next() or is_ready() is called.
  std::span<const std::string_view> cells() const { return splitter_.cells(); }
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
  std::string_view unread() const { return std::string_view(text_).substr(at_); }
  Layout read_layout(std::optional<bool> has_header);
  bool read_more();
  bool take_record();
  void fit_to_width();

  std::string name_;
  std::unique_ptr<LineStream> stream_;
  std::string text_;
  std::size_t at_ = 0;
  bool has_ended_ = false;
  bool is_broken_ = false;
  bool ended_in_return_ = false;  ///< Of the text read so far, so a line feed may belong to it.
  std::int64_t line_ = 0;
  std::int64_t next_line_ = 1;
  std::size_t written_cells_ = 0;
  Layout layout_;
  Splitter splitter_;
};

}  // namespace tsrun::csv

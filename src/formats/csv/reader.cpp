#include "formats/csv/reader.h"

#include <utility>

#include "core/file.h"

namespace tsrun::csv {

Reader::Reader(const std::string& path)
    : Reader(path, std::make_unique<LineStream>(path), std::nullopt) {}

Reader::Reader(const std::string& path, std::unique_ptr<LineStream> stream,
               std::optional<bool> has_header)
    : name_(display_name(path)),
      stream_(std::move(stream)),
      layout_(read_layout(has_header)),
      splitter_(layout_.separator) {}

Layout Reader::read_layout(std::optional<bool> has_header) {
  const char usual_separator = has_unpacked_extension(name_, {".tsv"}) ? '\t' : ',';
  Layout layout;
  try {
    while (!layout.is_final && (layout.sample.empty() || stream_->is_ready()) &&
           text_.size() < longest_record && read_more()) {
      layout = find_layout(text_, usual_separator, has_header);
    }
  } catch (Error& error) {
    error.in_file(name_);
    throw;
  }
  if (is_lfs_pointer(text_)) {
    throw Error("this is a Git LFS pointer, not the file it stands for")
        .in_file(name_)
        .hint("fetch the real file with 'git lfs pull'");
  }
  if (layout.is_ambiguous) {
    const Row& row = layout.sample[0];
    throw Error("'", row.cells[0], "' could be one number with a decimal comma, or two numbers")
        .in_file(cat(name_, ":", row.line))
        .hint("start the file with the line 'sep=;' for one column, or 'sep=,' for two");
  }
  return layout;
}

bool Reader::next() {
  try {
    while (take_record()) {
      if (line_ < layout_.first_line || splitter_.is_blank()) continue;
      fit_to_width();
      return true;
    }
    return false;
  } catch (Error& error) {
    is_broken_ = line_ == next_line_;  // No record was taken.
    error.in_file(place());
    throw;
  }
}

bool Reader::is_ready() {
  try {
    // Blank rows do not count, for next() would wait behind them.
    const std::array<char, 6> blank = {layout_.separator, ' ', '\t', '\r', '\n'};
    while (!has_ended_ && unread().find_first_not_of(blank.data()) == std::string_view::npos) {
      if (unread().size() > longest_record || !stream_->is_ready()) return false;
      read_more();
    }
    return true;
  } catch (Error& error) {
    has_ended_ = is_broken_ = true;
    error.in_file(name_);
    throw;
  }
}

void Reader::require_cell(std::size_t column) const {
  if (column < written_cells_) return;
  throw Error(column_label(column), " is missing: this row has ",
              counted(static_cast<std::int64_t>(written_cells_), "cell"), ", not ", width())
      .in_file(place());
}

std::string Reader::column_label(std::size_t column) const {
  const bool has_name = !header().empty() && !header()[column].empty();
  return has_name ? cat("column '", header()[column], "'") : cat("column ", column + 1);
}

/// Doubles the unread text if that takes no waiting, so that a long record is split few times.
bool Reader::read_more() {
  if (has_ended_) return false;
  text_.erase(0, std::exchange(at_, 0));
  const std::size_t old_size = text_.size();
  // It stays set if the stream throws.
  has_ended_ = true;
  if (!stream_->read(text_)) return false;
  while (text_.size() < 2 * old_size && stream_->is_ready() && stream_->read(text_)) continue;
  has_ended_ = false;
  if (old_size == 0 && ended_in_return_ && text_.starts_with('\n')) ++at_;
  ended_in_return_ = text_.ends_with('\r');
  return true;
}

bool Reader::take_record() {
  line_ = next_line_;
  std::size_t size = 0;
  while (unread().empty() || (size = splitter_.split(unread())) == 0) {
    if (unread().size() <= longest_record && read_more()) continue;
    if (unread().empty()) return false;
    const std::string extent = has_ended_ ? "" : cat(" within ", byte_size(longest_record));
    at_ = text_.size();
    has_ended_ = true;
    throw Error("a quote opens in this row and is not closed", extent)
        .hint("a quote inside a quoted cell is written twice");
  }
  const std::string_view record = unread().substr(0, size);
  at_ += size;
  next_line_ += splitter_.lines();
  splitter_.mend_encoding(record);
  return true;
}

void Reader::fit_to_width() {
  std::vector<std::string_view>& cells = splitter_.cells();
  if (cells.size() > width() && used_width(cells) > width()) {
    throw Error("this row has ", counted(used_width(cells), "cell"), ", but the ",
                header().empty() ? "first row" : "header", " has ", width())
        .hint("a cell with a '", layout_.separator, "' in it needs quotes around it");
  }
  written_cells_ = std::min(cells.size(), width());
  cells.resize(width());
}

}  // namespace tsrun::csv

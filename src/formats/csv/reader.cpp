#include "formats/csv/reader.h"

#include <algorithm>
#include <utility>

#include "core/file.h"
#include "core/unicode.h"

namespace tsrun::csv {

namespace {

/// A pipe that stays silent for longer has a client at its other end, who waits for an answer.
constexpr int patience_milliseconds = 100;
constexpr int without_limit = -1;

Error layout_doubt(const Layout& layout) {
  const std::string row = join(layout.sample[0].cells, std::string(1, layout.separator));
  switch (layout.doubt) {
    case Layout::Doubt::DecimalComma:
      return Error("'", row, "' could be one number with a decimal comma, or two numbers")
          .hint("start the file with the line 'sep=;' for one column, or 'sep=,' for two");
    case Layout::Doubt::SpacedThousands:
      return Error("'", row, "' could be one number with spaces between its thousands, or several")
          .hint("start the file with the line 'sep=;' for one column, or 'sep= ' for several");
    default:
      return Error("the first row, '", abridged(row),
                   "', could be data, or a header that numbers the columns as pandas does")
          .hint("say which with --header yes or --header no");
  }
}

Error totals_doubt(Totals::Verdict verdict) {
  const bool is_on_top = verdict == Totals::Verdict::LabelOnTop;
  return Error(verdict == Totals::Verdict::SumsWithoutLabel
                   ? "the last row holds the sums of the rows above it"
               : is_on_top
                   ? "the first row has the label of a total"
                   : "the last row has the label of a total, but not the sums of the rows above it",
               ", so it could be a row of totals or of data")
      .hint(is_on_top ? "if it is totals, delete it"
                      : "if it is totals, delete it or give --totals yes",
            "; if it is data, give --totals no");
}

Error empty_row_doubt() {
  return Error("this row of empty cells could be a row of missing values, or a gap in the table")
      .hint(
          "give --empty-rows missing to read it as missing values, as pandas writes them, or "
          "--empty-rows skip to leave it out");
}

}  // namespace

Reader::Reader(const std::string& path) : Reader(path, std::make_unique<LineStream>(path), {}) {}

Reader::Reader(const std::string& path, std::unique_ptr<LineStream> stream,
               const TableOptions& options)
    : name_(display_name(path)),
      options_(options),
      stream_(std::move(stream)),
      layout_(read_layout()),
      splitter_(layout_.separator),
      totals_(layout_) {}

Layout Reader::read_layout() {
  const char usual_separator = has_unpacked_extension(name_, {".tsv"}) ? '\t' : ',';
  Layout layout;
  try {
    while (!layout.is_final && (layout.sample.empty() || stream_->is_ready()) &&
           text_.size() < longest_record && read_more()) {
      layout = find_layout(text_, usual_separator, options_);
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
  if (layout.doubt != Layout::Doubt::None)
    throw layout_doubt(layout).in_file(cat(name_, ":", layout.sample[0].line));
  return layout;
}

bool Reader::next() {
  look_ahead(true);
  if (gap_.is_in_doubt) {
    line_ = gap_.line++;
    gap_.is_in_doubt = --gap_.rows > 0;
    throw empty_row_doubt().in_file(place());
  }
  line_ = record_line_;
  const Found found = std::exchange(found_, Found::Nothing);
  if (found != Found::Fault) return found == Found::Row;
  is_broken_ = has_failed_;
  throw fault_.value().in_file(place());
}

/// Finds what next() will report. Returns false if that would mean waiting, unless it `waits`.
bool Reader::look_ahead(bool waits) {
  try {
    while (found_ == Found::Nothing && !gap_.is_in_doubt) {
      record_line_ = next_line_;
      if (gap_.rows > 0 && !has_text(patience_milliseconds)) {
        gap_.is_in_doubt = true;
      } else if (!waits && !has_text(0)) {
        return false;
      } else if (take_record()) {
        const bool is_data = holds_data();
        stands_apart_ = !std::exchange(follows_data_, is_data);
        if (is_data) found_ = Found::Row;
      } else if (doubt_) {
        has_failed_ = true;
        throw *std::exchange(doubt_, std::nullopt);
      } else {
        found_ = Found::End;
      }
    }
  } catch (const Error& error) {
    fault_ = error;
    found_ = Found::Fault;
  }
  if (found_ == Found::Row || found_ == Found::Fault) gap_.is_in_doubt = gap_.rows > 0;
  return true;
}

bool Reader::stream_is_ready(int milliseconds) {
  try {
    return stream_->is_ready(milliseconds);
  } catch (const Error&) {
    has_ended_ = has_failed_ = true;
    throw;
  }
}

/// Whether a line or the end is there, or comes within that time.
bool Reader::has_text(int milliseconds) {
  while (unread().empty() && !has_ended_) {
    if (!stream_is_ready(milliseconds)) return false;
    read_more();
  }
  return true;
}

bool Reader::holds_data() {
  if (record_line_ < layout_.first_line || is_comment()) return false;
  if (splitter_.is_blank() && !empty_row_holds_data()) return false;
  doubt_.reset();
  fit_to_width();
  if (options_.has_totals == false) return true;
  if (holds_totals()) {
    gap_ = {};
    return false;
  }
  totals_.add_row();
  return true;
}

/// Such as the footer of numpy.savetxt.
bool Reader::is_comment() const {
  return record_.starts_with("# ") && width() > 0 && layout_.kinds[0] == ColumnKind::Numbers;
}

/// pandas writes a row of missing values as a spreadsheet writes an empty row. But it writes all
/// its cells, and its index if the table has one.
bool Reader::empty_row_holds_data() {
  if (cells().size() < std::max<std::size_t>(width(), 2)) return false;
  if (options_.keeps_empty_rows) return *options_.keeps_empty_rows;
  const bool has_index = !header().empty() && header()[0].empty();
  if (has_index || layout_.is_report) return false;
  if (gap_.rows++ == 0) gap_.line = record_line_;
  return false;
}

/// Throws if the record could be either.
bool Reader::holds_totals() {
  using Verdict = Totals::Verdict;
  const bool may_be_last = unread().empty() || is_blank(unread()[0]);
  const Verdict verdict = totals_.judge(cells(), {may_be_last, !follows_data_});
  if (verdict == Verdict::Totals) return true;
  if (verdict == Verdict::LabelOnTop) throw totals_doubt(verdict);
  if (!may_be_last) return false;
  if (options_.has_totals == true) return is_last_record(without_limit) == true;
  if (verdict == Verdict::Data) return false;
  const std::optional<bool> is_last = is_last_record(patience_milliseconds);
  if (is_last == true) throw totals_doubt(verdict);
  if (!is_last) doubt_ = totals_doubt(verdict).in_file(cat(name_, ":", record_line_));
  return false;
}

/// Whether only blank rows follow. Nothing if the stream is silent for that long.
std::optional<bool> Reader::is_last_record(int milliseconds) {
  const auto is_filled = [&](char c) { return !is_blank(c); };
  for (std::size_t seen = 0;; read_more()) {
    if (std::ranges::any_of(unread().substr(seen), is_filled) || unread().size() > longest_record)
      return false;
    if (has_ended_) return true;
    if (!stream_is_ready(milliseconds)) return std::nullopt;
    seen = unread().size();
    if (record_.data() == held_record_.data()) continue;
    record_ = held_record_ = record_;
    splitter_.split(record_);
    splitter_.mend_encoding(record_);
    fit_to_width();
  }
}

bool Reader::is_blank(char c) const {
  return c == layout_.separator || c == ' ' || c == '\t' || c == '\r' || c == '\n';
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
  // They stay set if the stream throws.
  has_ended_ = has_failed_ = true;
  const bool has_lines = stream_->read(text_);
  while (text_.size() < 2 * old_size && stream_->is_ready() && stream_->read(text_)) continue;
  has_failed_ = false;
  if (!has_lines) return false;
  has_ended_ = false;
  if (old_size == 0 && ended_in_return_ && text_.starts_with('\n')) ++at_;
  ended_in_return_ = text_.ends_with('\r');
  return true;
}

bool Reader::take_record() {
  std::size_t size = 0;
  while (unread().empty() || (size = splitter_.split(unread())) == 0) {
    if (unread().size() <= longest_record && read_more()) continue;
    if (unread().empty()) return false;
    const std::string extent = has_ended_ ? "" : cat(" within ", byte_size(longest_record));
    at_ = text_.size();
    has_ended_ = has_failed_ = true;
    throw Error("a quote opens in this row and is not closed", extent)
        .hint("a quote inside a quoted cell is written twice");
  }
  record_ = unread().substr(0, size);
  at_ += size;
  next_line_ += splitter_.lines();
  splitter_.mend_encoding(record_);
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

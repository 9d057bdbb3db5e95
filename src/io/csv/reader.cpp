#include "io/csv/reader.h"

#include <algorithm>
#include <utility>

#include "core/unicode.h"
#include "io/csv/spelling.h"
#include "io/file.h"
#include "io/text/characters.h"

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
    case Layout::Doubt::EmptyHeadings:
      return Error("the first row, '", abridged(row),
                   "', could be data with missing values, or a title or header")
          .hint("say which with --header no or --header yes");
    default:
      return Error("the first row, '", abridged(row),
                   "', could be data, or a header that numbers the columns as pandas does")
          .hint("say which with --header yes or --header no");
  }
}

std::string_view cause_of_doubt(Totals::Verdict verdict) {
  switch (verdict) {
    case Totals::Verdict::LabelOnTop: return "the first row has the label of a total";
    case Totals::Verdict::SmallSums:
      return "this row has the label of a total and holds the sums, but chance could give them";
    case Totals::Verdict::SumsWithoutLabel:
      return "the last row holds the sums or means of the rows above it";
    case Totals::Verdict::Statistics:
      return "the label and the numbers of this row suggest that it sums up the rows above it";
    default: return "the last row has the label of a total, but not the sums of the rows above it";
  }
}

Error totals_doubt(Totals::Verdict verdict) {
  return Error(cause_of_doubt(verdict), ", so it could be a row of totals or of data")
      .hint("if it is totals, delete it or give --totals yes; if it is data, give --totals no");
}

Error empty_row_doubt() {
  return Error("this row of empty cells could be a row of missing values, or a gap in the table")
      .hint(
          "give --empty-rows missing to read it as missing values, as pandas writes them, or "
          "--empty-rows skip to leave it out");
}

/// A quick test that rules out a footer for most rows: a digit starts the first or second cell.
bool starts_with_numbers(std::string_view text, char separator) {
  constexpr std::size_t usual_name = 32;
  if (text.empty() || text[0] == '#') return false;
  if (is_digit(text[0])) return true;
  const std::size_t end = text.substr(0, usual_name).find(separator);
  return separator != ' ' && end < text.size() - 1 && is_digit(text[end + 1]);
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
      if (trailing_empty_rows() > 0 && !has_text(patience_milliseconds)) {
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
    totals_.leave_out_row();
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

/// Whether a blank record has all the cells of a row, and so is more than a blank line.
bool Reader::has_empty_cells() const {
  if (width() == 1) return !layout_.is_double_spaced;
  if (layout_.separator == ' ') return record_.find_first_not_of(' ') + 1 == width();
  return width() > 0 && cells().size() >= width();
}

/// pandas writes a row of missing values as a spreadsheet writes an empty row. But it writes its
/// index if the table has one.
bool Reader::empty_row_holds_data() {
  if (!has_empty_cells()) return false;
  if (options_.keeps_empty_rows) return *options_.keeps_empty_rows;
  const bool has_index = !header().empty() && header()[0].empty();
  if (has_index || layout_.is_report) return false;
  if (gap_.rows++ == 0) gap_.line = record_line_;
  return false;
}

/// Throws if the record could be either.
bool Reader::holds_totals() {
  using Verdict = Totals::Verdict;
  const bool may_be_last = !starts_with_numbers(unread(), layout_.separator);
  const Verdict verdict = totals_.judge(cells(), {may_be_last, !follows_data_});
  const bool is_told = options_.has_totals == true;
  if (verdict == Verdict::Totals) return true;
  if (verdict == Verdict::Data)
    return is_told && may_be_last && is_at_foot(Footer::Comments, without_limit) == true;
  std::optional<bool> is_in_doubt = true;
  if (verdict != Verdict::SmallSums && verdict != Verdict::LabelOnTop)
    is_in_doubt =
        is_at_foot(Footer::NotesAndTotals, is_told ? without_limit : patience_milliseconds);
  if (is_in_doubt == true && !is_told) throw totals_doubt(verdict);
  if (!is_in_doubt) doubt_ = totals_doubt(verdict).in_file(cat(name_, ":", record_line_));
  return is_in_doubt == true;
}

/// Whether only such a footer follows the record. Nothing if the stream is silent for that long.
std::optional<bool> Reader::is_at_foot(Footer footer, int milliseconds) {
  constexpr int longest_footer = 32;
  Splitter ahead(layout_.separator);
  std::size_t seen = 0;
  for (int lines = 0; lines <= longest_footer && unread().size() - seen <= longest_record;) {
    const std::string_view rest = unread().substr(seen);
    if (const std::size_t size = rest.empty() ? 0 : ahead.split(rest); size > 0) {
      if (!ahead.is_blank() && !belongs_to(footer, rest, ahead)) return false;
      lines += ahead.is_blank() ? 0 : 1;
      seen += size;
      continue;
    }
    if (has_ended_) return rest.empty();
    if (seen > longest_record) return false;
    if (!stream_is_ready(milliseconds)) return std::nullopt;
    hold_record();
    read_more();
  }
  return false;
}

bool Reader::belongs_to(Footer footer, std::string_view record, const Splitter& splitter) const {
  if (record.starts_with("# ")) return true;
  if (footer == Footer::Comments) return false;
  const std::vector<std::string_view>& row = splitter.cells();
  const auto is_label = [](std::string_view cell) { return total_label_in(cell).has_value(); };
  return (used_width(row) == 1 && is_text(row[0])) || std::ranges::any_of(row, is_label);
}

/// Keeps the cells valid while more text is read.
void Reader::hold_record() {
  if (record_.data() == held_record_.data()) return;
  record_ = held_record_ = record_;
  splitter_.split(record_);
  splitter_.mend_encoding(record_);
  fit_to_width();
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
  if (layout_.separator == ' ' && written_cells_ < width()) {
    if (!splitter_.is_blank()) {
      throw Error("this row has ", counted(std::ssize(cells), "cell"), ", not ", width(),
                  ", and spaces do not show which are empty")
          .hint("write NA for a missing value");
    }
    written_cells_ = width();
  }
  cells.resize(width());
}

}  // namespace tsrun::csv

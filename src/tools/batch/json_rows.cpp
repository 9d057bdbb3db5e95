// The rows of JSON Lines; declared in rows.h.

#include "io/file.h"
#include "tools/batch/json_row.h"

namespace tsrun::batch {
namespace {

class JsonRows : public RowSource {
 public:
  JsonRows(const RowInputs& inputs, const SourceOptions& options,
           std::unique_ptr<csv::LineStream> stream)
      : name_(display_name(options.path)), stream_(std::move(stream)), parser_(inputs, options) {
    if (!options.keeps_all_but || !skip_blank_lines(true)) return;
    try {
      parser_.keep_keys_of(next_line());
    } catch (Error& error) {
      error.in_file(cat(name_, ":", next_line_));
      throw;
    }
  }

  bool next() override {
    if (!skip_blank_lines(true)) return false;
    line_ = next_line_;
    row_ = take_line();
    return true;
  }

  void read(Row& row) override { parser_.read(row_, line_, row); }

  const std::vector<std::string>& kept_names() const override { return parser_.kept_names(); }
  const std::string& name() const override { return name_; }
  std::int64_t line() const override { return line_; }
  bool is_ready() override { return skip_blank_lines(false) || has_ended_; }
  std::optional<double> progress() const override { return stream_->progress(); }

 private:
  /// Returns whether a line with something in it is next.
  bool skip_blank_lines(bool waits) {
    while (at_ < text_.size() || read_more(waits)) {
      if (at_ == text_.size()) continue;
      const std::string_view rest =
          std::string_view(text_).substr(text_.find_first_not_of(" \t", at_));
      if (rest[0] != '\r' && rest[0] != '\n' && !rest.starts_with("//")) return true;
      take_line();
    }
    return false;
  }

  bool read_more(bool waits) {
    try {
      if (has_ended_ || (!waits && !stream_->is_ready())) return false;
      const bool ended_in_return = text_.ends_with('\r');
      text_.clear();
      has_ended_ = !stream_->read(text_);
      at_ = ended_in_return && text_.starts_with('\n') ? 1 : 0;
      return !has_ended_;
    } catch (Error& error) {
      error.in_file(cat(name_, ":", next_line_));
      throw;
    }
  }

  std::string_view next_line() const {
    const std::string_view rest = std::string_view(text_).substr(at_);
    return {rest.begin(),
            std::ranges::find_if(rest, [](char c) { return c == '\n' || c == '\r'; })};
  }

  std::string_view take_line() {
    const std::string_view line = next_line();
    at_ += line.size();
    at_ += std::string_view(text_).substr(at_).starts_with("\r\n") ? 2 : 1;
    ++next_line_;
    return line;
  }

  std::string name_;
  std::unique_ptr<csv::LineStream> stream_;
  JsonRowParser parser_;
  std::string text_;  ///< Whole lines.
  std::size_t at_ = 0;
  std::string_view row_;
  std::int64_t line_ = 0;
  std::int64_t next_line_ = 1;
  bool has_ended_ = false;
};

}  // namespace

std::unique_ptr<RowSource> json_rows(const RowInputs& inputs, const SourceOptions& options,
                                     std::unique_ptr<csv::LineStream> stream) {
  return std::make_unique<JsonRows>(inputs, options, std::move(stream));
}

}  // namespace tsrun::batch

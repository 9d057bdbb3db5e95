// The rows of JSON Lines; declared in rows.h.

#include "io/file.h"
#include "tools/batch/json_row.h"
#include "tools/batch/lines.h"

namespace tsrun::batch {
namespace {

class JsonRows : public RowSource {
 public:
  JsonRows(const RowInputs& inputs, const SourceOptions& options,
           std::unique_ptr<csv::LineStream> stream)
      : lines_(display_name(options.path), std::move(stream)), parser_(inputs, options) {
    if (!options.keeps_all_but || !skip_blank_lines(true)) return;
    try {
      parser_.keep_keys_of(lines_.peek());
    } catch (Error& error) {
      error.in_file(cat(name(), ":", lines_.next_number()));
      throw;
    }
  }

  bool next() override {
    if (!skip_blank_lines(true)) return false;
    line_ = lines_.next_number();
    row_ = lines_.take();
    return true;
  }

  void read(Row& row) override { parser_.read(row_, line_, row); }

  const std::vector<std::string>& kept_names() const override { return parser_.kept_names(); }
  const std::string& name() const final { return lines_.name(); }
  std::int64_t line() const override { return line_; }
  bool is_ready() override { return skip_blank_lines(false) || lines_.has_ended(); }
  std::optional<double> progress() const override { return lines_.progress(); }

 private:
  /// Returns whether a line with something in it is next.
  bool skip_blank_lines(bool waits) {
    for (; lines_.has_next(waits); lines_.take()) {
      std::string_view line = lines_.peek();
      line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
      if (!line.empty() && !line.starts_with("//")) return true;
    }
    return false;
  }

  Lines lines_;
  JsonRowParser parser_;
  std::string_view row_;
  std::int64_t line_ = 0;
};

}  // namespace

std::unique_ptr<RowSource> json_rows(const RowInputs& inputs, const SourceOptions& options,
                                     std::unique_ptr<csv::LineStream> stream) {
  return std::make_unique<JsonRows>(inputs, options, std::move(stream));
}

}  // namespace tsrun::batch

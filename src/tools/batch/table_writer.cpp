// Results as CSV or TSV; declared in writer.h.

#include <utility>

#include "io/csv/spelling.h"
#include "io/tensors/tensor_text.h"
#include "tools/batch/writer.h"

namespace tsrun::batch {
namespace {

class TableWriter : public RowWriter {
 public:
  TableWriter(std::vector<std::string> kept, TableStyle style)
      : kept_(std::move(kept)), style_(style) {}

  void spell_kept(std::string& out, const std::vector<KeptValue>& values) const override {
    for (const KeptValue& value : values) {
      if (value.is_json && value.text == "null") {
        out += style_.separator;
      } else {
        add_text(out, value.text);
      }
    }
    out.append(kept_.size() - values.size(), style_.separator);
  }

  void accept(std::string& out, const Results& results) override {
    if (!shapes_) write_header(out, results);
    if (std::ranges::equal(*shapes_, results, {}, {}, &Result::row_shape)) return;
    const auto [first, result] =
        std::ranges::mismatch(*shapes_, results, {}, {}, &Result::row_shape);
    const bool has_both = first != shapes_->end() && result != results.end();
    throw Error(has_both ? cat("'", result->name, "' has the shape ", result->row_shape,
                               " here, but the table's columns are for ", *first)
                         : "this row has other results than the table has columns for")
        .hint("JSON Lines can hold results of differing shapes");
  }

  void write(std::string& out, std::string_view kept, const Results& results,
             std::int64_t row) const override {
    const std::size_t start = out.size();
    out += kept;
    for (const Result& result : results) {
      for (std::int64_t i = row * result.row_size; i < (row + 1) * result.row_size; ++i) {
        if (result.tensor.dtype() == DType::String) {
          add_text(out, result.tensor.string_at(i));
        } else {
          append_element_text(out, result.tensor, i);
          out += style_.separator;
        }
      }
    }
    if (style_.has_errors) out.append(2, style_.separator);
    end_line(out, start);
  }

  void write_error(std::string& out, std::string_view kept, const std::string& message,
                   std::int64_t line) override {
    Failure failure{std::string(kept), message, line};
    if (shapes_) return write_failure(out, failure);
    if (waiting_.size() == most_waiting) {
      throw Error("the first ", most_waiting, " rows all failed, so the table has no columns");
    }
    waiting_.push_back(std::move(failure));
  }

  void finish(std::string& out) override {
    if (!shapes_ && !waiting_.empty()) write_header(out, {});
  }

 private:
  struct Failure {
    std::string kept;
    std::string message;
    std::int64_t line;
  };

  void add_text(std::string& out, std::string_view text) const {
    const bool is_number = (text.starts_with('-') || text.starts_with('+')) &&
                           text.find_first_not_of("+-0123456789.,eE") == std::string_view::npos &&
                           csv::is_number(text);
    out.append(style_.escapes && !is_number ? csv_text_cell(text) : csv_quoted(text));
    out += style_.separator;
  }

  /// Each cell has a separator after it, and the last of those becomes the line end.
  static void end_line(std::string& out, std::size_t start) {
    if (out.size() > start) out.pop_back();
    out += '\n';
  }

  void write_header(std::string& out, const Results& results) {
    const std::size_t start = out.size();
    for (const std::string& name : kept_) add_text(out, name);
    shapes_.emplace();
    for (const Result& result : results) {
      for (const std::string& heading :
           csv_headings(result.name, result.row_shape, result.labels.get()))
        add_text(out, heading);
      shapes_->push_back(result.row_shape);
      result_columns_ += result.row_size;
    }
    if (style_.has_errors) out += cat("error", style_.separator, "line", style_.separator);
    end_line(out, start);
    for (const Failure& failure : std::exchange(waiting_, {})) write_failure(out, failure);
  }

  void write_failure(std::string& out, const Failure& failure) const {
    out.append(failure.kept).append(result_columns_, style_.separator);
    add_text(out, failure.message);
    out += cat(failure.line, "\n");
  }

  std::vector<std::string> kept_;
  TableStyle style_;
  std::optional<std::vector<Shape>> shapes_;  ///< Of the results, once the header is written.
  std::size_t result_columns_ = 0;
  std::vector<Failure> waiting_;
};

}  // namespace

std::unique_ptr<RowWriter> table_writer(std::vector<std::string> kept, TableStyle style) {
  return std::make_unique<TableWriter>(std::move(kept), style);
}

}  // namespace tsrun::batch

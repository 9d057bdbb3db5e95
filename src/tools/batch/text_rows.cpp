// Lines of text as rows; declared in rows.h.

#include "io/file.h"
#include "tools/batch/lines.h"
#include "tools/batch/rows.h"

namespace tsrun::batch {
namespace {

class TextRows : public RowSource {
 public:
  TextRows(const RowInput& input, const SourceOptions& options,
           std::unique_ptr<csv::LineStream> stream)
      : input_(input),
        lines_(display_name(options.path), std::move(stream)),
        kept_names_(kept_among({input.name}, options)) {
    for (const std::string& name : kept_names_) {
      if (name != input.name)
        throw Error("lines of text have no column '", name, "'")
            .hint("to keep the text, write --keep ", input.name);
    }
  }

  bool next() override {
    if (!lines_.has_next(true)) return false;
    text_ = lines_.take();
    return true;
  }

  void read(Row& row) override {
    row.kept.assign(kept_names_.size(), {std::string(text_)});
    require_utf8(text_);
    row.fields = {fit_text(input_, Tensor::of_strings({}, {std::string(text_)}))};
  }

  const std::vector<std::string>& kept_names() const override { return kept_names_; }
  const std::string& name() const override { return lines_.name(); }
  std::int64_t line() const override { return lines_.next_number() - 1; }
  bool is_ready() override { return lines_.has_next(false) || lines_.has_ended(); }
  std::optional<double> progress() const override { return lines_.progress(); }

 private:
  const RowInput& input_;
  Lines lines_;
  std::vector<std::string> kept_names_;
  std::string_view text_;
};

}  // namespace

std::unique_ptr<RowSource> text_rows(const RowInputs& inputs, const SourceOptions& options,
                                     std::unique_ptr<csv::LineStream> stream) {
  const RowInput& input = only_input(inputs, options, "a line of text");
  if (input.type.dtype != DType::String)
    throw Error("a line of text feeds a string, but input '", input.name, "' is ",
                input.type.text());
  return std::make_unique<TextRows>(input, options, std::move(stream));
}

}  // namespace tsrun::batch

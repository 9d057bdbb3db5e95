#include "tools/batch/table_columns.h"

#include "io/csv/matching.h"

namespace tsrun::batch {
namespace {

class Matcher {
 public:
  Matcher(const csv::Reader& reader, const RowInputs& inputs, const SourceOptions& options)
      : reader_(reader),
        inputs_(inputs),
        options_(options),
        matcher_(reader, inputs.names_in_model()) {}

  TableColumns match() {
    for (const std::string& name : options_.kept) keep(name);
    for (const auto& [input, selection] : options_.picks) {
      if (!csv::is_exclusion(reader_, selection))
        feed(*input, matcher_.take_listed(csv::select_columns(reader_, selection)));
    }
    for (const RowInput& input : inputs_.all()) feed_by_name(input);
    for (const RowInput& input : inputs_.all()) feed_as_trained(input);
    for (const auto& [input, selection] : options_.picks) {
      if (csv::is_exclusion(reader_, selection) && std::ranges::count(taken_, input) == 0)
        feed(*input, matcher_.take_all_but(input->name, selection));
    }
    if (const RowInput* input = inputs_.only(taken_)) feed_in_order(*input);

    const std::vector<std::string> others = labels(matcher_.rest(""));
    inputs_.require_all(result_.fields, "column", others);
    if (result_.fields.empty() && !inputs_.all().empty()) {
      throw Error("no column is named like an input")
          .hint("the inputs are ", join_some(inputs_.names()), "; pick columns with --columns");
    }
    if (const std::string doubt = inputs_.misspelling(result_.fields, others); !doubt.empty())
      options_.warn(reader_.name(), doubt);
    return std::move(result_);
  }

 private:
  void keep(const std::string& name) {
    const csv::Columns columns = csv::select_columns(reader_, name);
    if (columns.size() != 1) {
      throw Error("--keep takes one column, but '", name, "' is ", columns.size())
          .hint("repeat it for each of ", join_some(labels(columns)));
    }
    result_.kept.push_back(columns[0]);
    matcher_.set_aside(columns[0]);
  }

  void feed_by_name(const RowInput& input) {
    if (std::ranges::count(options_.picks, &input, &Pick::input) > 0) return;
    // An input with a default must not pass over a column of its name, even if that is too few.
    const csv::Columns columns = matcher_.take_named(
        input.name, input.is_open || inputs_.all().size() == 1 ? &input.type : nullptr);
    if (!columns.empty()) feed(input, columns);
  }

  void feed_as_trained(const RowInput& input) {
    const auto headings = options_.trained_on.find(input.name);
    if (headings == options_.trained_on.end() || input.is_fed ||
        std::ranges::count(taken_, &input) > 0)
      return;
    const csv::Columns columns =
        matcher_.take_as_trained(input.name, headings->second, cat("--columns ", input.name, "="));
    if (!columns.empty()) feed(input, columns);
  }

  void feed_in_order(const RowInput& input) {
    if (matcher_.rest(input.name).empty() && !input.is_required) return;
    if (!options_.table.has_header) doubt_header(input);
    feed(input, matcher_.take_rest(input.name, &input.type, cat("--columns ", input.name, "=")));
  }

  /// Whether the first row of a table of text names the columns cannot always be told.
  void doubt_header(const RowInput& input) const {
    const auto is_heading = [&](const std::string& name) {
      return !csv::columns_named(reader_, name).empty();
    };
    if (input.type.dtype == DType::String && !reader_.header().empty() && taken_.empty() &&
        !csv::is_margin(reader_, 0) && std::ranges::none_of(options_.kept, is_heading) &&
        std::ranges::none_of(inputs_.names_in_model(), is_heading)) {
      throw Error("the first row could be a header, or text for input '", input.name, "'")
          .hint("say which with --header yes or --header no");
    }
  }

  void feed(const RowInput& input, const csv::Columns& columns) {
    std::optional<Field> field = fit_cells(input, std::ssize(columns), options_.sizes);
    if (!field) {
      throw Error("input '", input.name, "' is ", input.type.text(), ", which ",
                  counted(std::ssize(columns), "column"), " cannot fill",
                  columns.empty() ? "" : ": ", join_some(labels(columns)))
          .hint("pass a column through with --keep COLUMN, or pick some with --columns ",
                input.name, "=FIRST..LAST")
          .hint(open_axes(input) > 2 ? "--dim NAME=SIZE sets an open dimension" : "");
    }
    taken_.push_back(&input);
    result_.fields.push_back(std::move(*field));
    result_.cells.push_back(columns);
  }

  static std::int64_t open_axes(const RowInput& input) {
    return std::ranges::count_if(*input.type.shape,
                                 [](const Dimension& axis) { return !axis.size; });
  }

  std::vector<std::string> labels(const csv::Columns& columns) const {
    return csv::column_names(reader_, columns);
  }

  const csv::Reader& reader_;
  const RowInputs& inputs_;
  const SourceOptions& options_;
  csv::ColumnMatcher matcher_;
  std::vector<const RowInput*> taken_;
  TableColumns result_;
};

}  // namespace

TableColumns match_columns(const csv::Reader& reader, const RowInputs& inputs,
                           const SourceOptions& options) {
  try {
    return Matcher(reader, inputs, options).match();
  } catch (Error& error) {
    error.in_file(reader.name());
    throw;
  }
}

}  // namespace tsrun::batch

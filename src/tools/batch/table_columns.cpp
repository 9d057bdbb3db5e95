#include "tools/batch/table_columns.h"

#include <numeric>

#include "io/tables/matching.h"

namespace tsrun::batch {
namespace {

class Matcher {
 public:
  Matcher(const tables::Header& header, const RowInputs& inputs, const SourceOptions& options)
      : header_(header),
        inputs_(inputs),
        options_(options),
        matcher_(header, inputs.names_in_model()) {}

  TableColumns match() {
    for (const std::string& name : options_.kept) keep(name);
    result_.kept_names = options_.kept;
    if (options_.keeps_all_but) keep_all_but(*options_.keeps_all_but);
    for (const auto& [input, selection] : options_.picks) {
      if (!tables::is_exclusion(header_, selection))
        feed(*input, matcher_.take_listed(tables::select_columns(header_, selection)));
    }
    for (const RowInput& input : inputs_.all()) feed_by_name(input);
    for (const RowInput& input : inputs_.all()) feed_as_trained(input);
    for (const auto& [input, selection] : options_.picks) {
      if (tables::is_exclusion(header_, selection) && std::ranges::count(taken_, input) == 0)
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
      options_.warn(header_.file, doubt);
    return std::move(result_);
  }

 private:
  void keep(const std::string& name) {
    const tables::Columns columns = tables::select_columns(header_, name);
    if (columns.size() != 1) {
      throw Error("--keep takes one column, but '", name, "' is ", columns.size())
          .hint("repeat it for each of ", join_some(labels(columns)));
    }
    result_.kept.push_back(columns[0]);
    const RowInput* input = inputs_.find(labels(columns)[0]);
    if (input == nullptr || !input->is_required) matcher_.set_aside(columns[0]);
  }

  void keep_all_but(const std::vector<std::string>& names) {
    tables::Columns& kept = result_.kept = tables::Columns(header_.width());
    std::iota(kept.begin(), kept.end(), 0);
    for (const std::string& name : names) {
      for (const std::size_t column : tables::select_columns(header_, name))
        std::erase(kept, column);
    }
    result_.kept_names = labels(kept);
  }

  void feed_by_name(const RowInput& input) {
    if (std::ranges::count(options_.picks, &input, &Pick::input) > 0) return;
    // An input with a default must not pass over a column of its name, even if that is too few.
    const tables::Columns columns = matcher_.take_named(
        input.name, input.is_open || inputs_.all().size() == 1 ? &input.type : nullptr);
    if (!columns.empty()) feed(input, columns);
  }

  void feed_as_trained(const RowInput& input) {
    const auto headings = options_.trained_on.find(input.name);
    if (headings == options_.trained_on.end() || input.is_fed ||
        std::ranges::count(taken_, &input) > 0)
      return;
    const tables::Columns columns =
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
      return !tables::columns_named(header_, name).empty();
    };
    if (input.type.dtype == DType::String && !header_.names.empty() && taken_.empty() &&
        !header_.columns[0].is_margin && std::ranges::none_of(options_.kept, is_heading) &&
        std::ranges::none_of(inputs_.names_in_model(), is_heading)) {
      throw Error("the first row could be a header, or text for input '", input.name, "'")
          .hint("say which with --header yes or --header no");
    }
  }

  void feed(const RowInput& input, const tables::Columns& columns) {
    std::optional<Field> field = has_lists(header_, columns)
                                     ? Field{&input}
                                     : fit_cells(input, std::ssize(columns), options_.sizes);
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
    if (!input.type.shape) return 0;
    return std::ranges::count_if(*input.type.shape,
                                 [](const Dimension& axis) { return !axis.size; });
  }

  std::vector<std::string> labels(const tables::Columns& columns) const {
    return tables::column_names(header_, columns);
  }

  const tables::Header& header_;
  const RowInputs& inputs_;
  const SourceOptions& options_;
  tables::ColumnMatcher matcher_;
  std::vector<const RowInput*> taken_;
  TableColumns result_;
};

}  // namespace

TableColumns match_columns(const tables::Header& header, const RowInputs& inputs,
                           const SourceOptions& options) {
  try {
    return Matcher(header, inputs, options).match();
  } catch (Error& error) {
    error.in_file(header.file);
    throw;
  }
}

}  // namespace tsrun::batch

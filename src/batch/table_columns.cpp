#include "batch/table_columns.h"

namespace tsrun::batch {
namespace {

class Matcher {
 public:
  Matcher(const csv::Reader& reader, const RowInputs& inputs, const SourceOptions& options)
      : reader_(reader), inputs_(inputs), options_(options), is_used_(reader.width()) {}

  TableColumns match() {
    for (const std::string& name : options_.kept) keep(name);
    for (const Pick& pick : options_.picks)
      feed(*pick.input, csv::select_columns(reader_, pick.selection));
    for (const RowInput& input : inputs_.all()) feed_by_name(input);
    if (const RowInput* input = inputs_.only(taken_)) feed_in_order(*input);

    const std::vector<std::string> others = labels(unused());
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
    is_used_[columns[0]] = true;
  }

  void feed_by_name(const RowInput& input) {
    if (std::ranges::count(taken_, &input) > 0) return;
    csv::Columns columns = csv::columns_named(reader_, input.name);
    // With inputs x and X, a column feeds only that of its own letter case.
    std::erase_if(columns, [&](std::size_t column) {
      const RowInput* owner = inputs_.find(reader_.header()[column]);
      return is_used_[column] || (owner != nullptr && owner != &input);
    });
    // In a table of x, y and z, the first is only a part of an input x.
    const bool is_part = columns.size() == 1 && &input == inputs_.only(taken_) &&
                         !fit_cells(input, 1, options_.sizes);
    if (!columns.empty() && !is_part) feed(input, columns);
  }

  void feed_in_order(const RowInput& input) {
    const csv::Columns columns = unused();
    if (columns.empty() && !input.is_required) return;
    if (!options_.has_header) doubt_header(input);
    feed(input, columns);
  }

  /// Whether the first row names the columns cannot always be told.
  void doubt_header(const RowInput& input) const {
    const csv::Layout& layout = reader_.layout();
    const auto is_heading = [&](const std::string& name) {
      return !csv::columns_named(reader_, name).empty();
    };
    if (input.type.dtype == DType::String && !layout.header.empty() && taken_.empty() &&
        std::ranges::none_of(options_.kept, is_heading) && !is_heading(input.name)) {
      throw Error("the first row could be a header, or text for input '", input.name, "'")
          .hint("say which with --header yes or --header no");
    }
    if (layout.header.empty() && layout.sample.size() > 1 && counts_columns(layout.sample[0]) &&
        has_fraction(layout.sample[1])) {
      options_.warn(cat(reader_.name(), ":", layout.sample[0].line),
                    "this row is read as data; if it numbers the columns, give --header yes");
    }
  }

  static bool counts_columns(const csv::Row& row) {
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
      if (row.cells[i] != cat(i)) return false;
    }
    return row.cells.size() > 1;
  }

  static bool has_fraction(const csv::Row& row) {
    return join(row.cells, " ").find_first_of(".,") != std::string::npos;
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
    for (const std::size_t column : columns) is_used_[column] = true;
    taken_.push_back(&input);
    result_.fields.push_back(std::move(*field));
    result_.cells.push_back(columns);
  }

  static std::int64_t open_axes(const RowInput& input) {
    return std::ranges::count_if(*input.type.shape,
                                 [](const Dimension& axis) { return !axis.size; });
  }

  /// A first column without a heading is the row index of pandas or R.
  csv::Columns unused() const {
    const bool has_index = !reader_.header().empty() && reader_.header()[0].empty();
    csv::Columns columns;
    for (std::size_t column = has_index ? 1 : 0; column < is_used_.size(); ++column) {
      if (!is_used_[column]) columns.push_back(column);
    }
    return columns;
  }

  std::vector<std::string> labels(const csv::Columns& columns) const {
    std::vector<std::string> names;
    for (const std::size_t column : columns)
      names.push_back(reader_.header().empty() ? cat(column + 1) : reader_.header()[column]);
    return names;
  }

  const csv::Reader& reader_;
  const RowInputs& inputs_;
  const SourceOptions& options_;
  std::vector<bool> is_used_;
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

// The rows of CSV and TSV; declared in rows.h.

#include "io/csv/header.h"
#include "io/csv/values.h"
#include "tools/batch/table_columns.h"

namespace tsrun::batch {
namespace {

csv::TableOptions table_options_for(const RowInputs& inputs, csv::TableOptions options) {
  options.is_text = inputs.only() != nullptr && inputs.only()->type.dtype == DType::String;
  return options;
}

class TableRows : public RowSource {
 public:
  TableRows(const RowInputs& inputs, const SourceOptions& options,
            std::unique_ptr<csv::LineStream> stream)
      : reader_(options.path, std::move(stream), table_options_for(inputs, options.table)),
        values_(reader_),
        options_(options) {
    columns_.kept_names = options.kept;
    if (reader_.width() > 0) columns_ = match_columns(csv::header_of(reader_), inputs, options);
    for (std::size_t i = 0; i < columns_.fields.size(); ++i) {
      if (columns_.fields[i].value.dtype() != DType::String)
        std::ranges::copy(columns_.cells[i], std::back_inserter(without_mark_));
    }
  }

  bool next() override {
    fault_.reset();
    try {
      const bool has_row = reader_.next();
      if (!has_row && reader_.trailing_empty_rows() > 0) {
        options_.warn(name(),
                      cat("the table ends in ", counted(reader_.trailing_empty_rows(), "row"),
                          " of empty cells, which only --empty-rows missing reads"));
      }
      return has_row;
    } catch (const Error& error) {
      if (reader_.is_broken()) throw;
      fault_ = error;
      return true;
    }
  }

  void read(Row& row) override {
    row.kept.resize(fault_ ? 0 : columns_.kept.size());
    if (fault_) throw Error(*fault_);
    for (std::size_t i = 0; i < row.kept.size(); ++i)
      row.kept[i].text = reader_.cells()[columns_.kept[i]];
    if (row.fields.empty()) row.fields = columns_.fields;
    for (std::size_t i = 0; i < row.fields.size(); ++i)
      fill(row.fields[i].value, columns_.cells[i]);
  }

  /// The first decimal mark in a column decides how its later cells are read.
  void pass() override {
    const auto has_mark = [&](std::size_t column) {
      return std::ranges::any_of(reader_.cells()[column],
                                 [](char c) { return c == '.' || c == ','; });
    };
    if (fault_ || std::ranges::none_of(without_mark_, has_mark)) return;
    try {
      Row unused;
      read(unused);
    } catch (const Error&) {
      return;  // The rank that takes the row reports it.
    }
    std::erase_if(without_mark_, has_mark);
  }

  const std::vector<std::string>& kept_names() const override { return columns_.kept_names; }
  const std::string& name() const override { return reader_.name(); }
  std::int64_t line() const override { return reader_.line(); }
  bool is_ready() override { return reader_.is_ready(); }
  std::optional<double> progress() const override { return reader_.progress(); }

 private:
  void fill(Tensor& tensor, const tables::Columns& columns) {
    if (tensor.dtype() == DType::String) {
      std::vector<std::string> texts;
      for (const std::size_t column : columns) {
        reader_.require_cell(column);
        texts.emplace_back(reader_.cells()[column]);
      }
      tensor = Tensor::of_strings(tensor.shape(), std::move(texts));
      return;
    }
    values_.store(columns, tensor.dtype(), tensor.data());
  }

  csv::Reader reader_;
  csv::Values values_;
  const SourceOptions& options_;
  TableColumns columns_;
  std::vector<std::size_t> without_mark_;  ///< Columns of numbers in which pass() has met none.
  std::optional<Error> fault_;             ///< What the reader found wrong with this row.
};

}  // namespace

std::unique_ptr<RowSource> table_rows(const RowInputs& inputs, const SourceOptions& options,
                                      std::unique_ptr<csv::LineStream> stream) {
  return std::make_unique<TableRows>(inputs, options, std::move(stream));
}

}  // namespace tsrun::batch

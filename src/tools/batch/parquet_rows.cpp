// The rows of a Parquet file; declared in rows.h.

#include <utility>

#include "io/parquet/block.h"
#include "tools/batch/table_columns.h"

namespace tsrun::batch {
namespace {

/// Fewer share a batch with other rows.
constexpr std::int64_t fewest_rows_in_run = 256;

/// Room for one row of a matrix. It keeps the matrix alive, whose strings it points to.
Tensor room_for_row(const Tensor& matrix, const TensorType& type) {
  const auto both = std::make_shared<std::pair<Tensor, Tensor>>(matrix, Tensor(type));
  return {type, {both, both->second.data()}};
}

/// A flat list fills the axes of its input, as cells do.
Field fit_list(const RowInput& input, const Tensor& list, const DimensionSizes& sizes) {
  const bool fills = list.rank() == 1 && input.type.shape && input.type.shape->size() > 2;
  std::optional<Field> field = fills ? fit_cells(input, list.count(), sizes) : std::nullopt;
  if (!field) return fit_value(input, {list});
  field->value = list.reshaped(field->value.shape());
  return *field;
}

class ParquetRows : public RowSource {
 public:
  ParquetRows(const RowInputs& inputs, const SourceOptions& options)
      : options_(options),
        reader_(read_file(options.is_relayed ? "-" : options.path), options.path, options.threads),
        columns_(match_columns(reader_.header(), inputs, options)),
        passes_kept_(options.parquet_shard && !columns_.kept.empty()) {
    tables::Columns needed = passes_kept_ ? tables::Columns() : columns_.kept;
    for (std::size_t i = 0; const tables::Columns& own : columns_.cells) {
      check_columns(reader_, own, columns_.fields[i++].input->type.dtype);
      has_lists_.push_back(has_lists(reader_.header(), own));
      needed.insert(needed.end(), own.begin(), own.end());
    }
    parquet::Passing passing;
    if (passes_kept_ && options.writes_output)
      passing = {columns_.kept, options.parquet_shard->first, options.parquet_shard->second};
    reader_.start(needed, passing);
  }

  bool next() override {
    if (++row_ < reader_.rows()) return true;
    row_ = 0;
    blocks_.clear();
    texts_.clear();
    if (!reader_.next()) return false;
    for (std::size_t i = 0; i < columns_.cells.size(); ++i)
      blocks_.emplace_back(reader_, columns_.cells[i], columns_.fields[i].input->type.dtype);
    for (const std::size_t column : passes_kept_ ? tables::Columns() : columns_.kept)
      texts_.push_back(reader_.cells(column, parquet::Form::Whole));
    is_new_batch_ = true;
    return true;
  }

  void read(Row& row) override {
    row.kept.resize(texts_.size());
    for (std::size_t i = 0; i < texts_.size(); ++i) keep(i, row.kept[i]);
    if (std::exchange(is_new_batch_, false)) make_room(row);
    for (std::size_t i = 0; i < blocks_.size(); ++i) {
      blocks_[i].check(row_);
      Field& field = row.fields[i];
      if (has_lists_[i]) {
        field = fit_list(*field.input, blocks_[i].row(row_), options_.sizes);
      } else {
        std::copy_n(blocks_[i].matrix().data() + row_ * row_bytes_[i], row_bytes_[i],
                    field.value.data());
      }
    }
  }

  std::optional<RowRun> read_run() override {
    if (!texts_.empty() || std::ranges::count(has_lists_, true) > 0) return std::nullopt;
    std::int64_t end = reader_.rows();
    for (const parquet::Block& block : blocks_) end = std::min(end, block.next_fault(row_));
    if (end - row_ < fewest_rows_in_run) return std::nullopt;
    RowRun run = {end - row_, columns_.fields};
    for (const parquet::Block& block : blocks_) {
      const Tensor first = row_of(block.matrix(), row_);
      run.elements.emplace_back(TensorType{first.dtype(), {run.rows, first.count()}},
                                first.storage());
    }
    row_ = end - 1;
    return run;
  }

  const std::vector<std::string>& kept_names() const override { return columns_.kept_names; }
  std::size_t passed_bytes() const override {
    return passes_kept_ ? reader_.row_bytes(columns_.kept) : 0;
  }
  void pass_kept_to(parquet::FileWriter& writer) const override {
    reader_.pass_to(writer, columns_.kept_names, options_.keeps_all_but.has_value());
  }

  const std::string& name() const override { return reader_.header().file; }
  std::int64_t line() const override { return reader_.first_row() + row_ + 1; }
  bool is_ready() override { return true; }
  std::optional<double> progress() const override {
    return static_cast<double>(line()) / (static_cast<double>(reader_.total_rows()) + 1);
  }

 private:
  void make_room(Row& row) {
    row.fields = columns_.fields;
    row_bytes_.clear();
    for (std::size_t i = 0; Field & field : row.fields) {
      if (!has_lists_[i]) field.value = room_for_row(blocks_[i].matrix(), field.value.type());
      row_bytes_.push_back(field.value.bytes());
      ++i;
    }
  }

  void keep(std::size_t place, KeptValue& value) const {
    const bool is_null = parquet::is_null(texts_[place].nulls, row_);
    value.text = is_null ? "null" : text_at(texts_[place], row_);
    // JSON has no nan or inf.
    value.is_json = is_null || (reader_.info(columns_.kept[place]).is_json &&
                                !value.text.ends_with('n') && !value.text.ends_with('f'));
  }

  const SourceOptions& options_;
  parquet::Reader reader_;
  TableColumns columns_;
  bool passes_kept_;
  std::vector<bool> has_lists_;  ///< For each field, as are the next two.
  std::vector<parquet::Block> blocks_;
  std::vector<std::size_t> row_bytes_;
  std::vector<parquet::Cells> texts_;  ///< For each kept column.
  std::int64_t row_ = 0;               ///< In the batch.
  bool is_new_batch_ = false;
};

}  // namespace

std::unique_ptr<RowSource> parquet_rows(const RowInputs& inputs, const SourceOptions& options) {
  return std::make_unique<ParquetRows>(inputs, options);
}

}  // namespace tsrun::batch

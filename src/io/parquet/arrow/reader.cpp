#include <arrow/array.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/compute/api_vector.h>
#include <arrow/io/memory.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/file_reader.h>

#include <algorithm>
#include <array>
#include <map>

#include "io/parquet/arrow/cells.h"

namespace tsrun::parquet {
namespace {

class ArrowReader : public PassingReader {
 public:
  ArrowReader(HasRoom has_room, int threads)
      : pool_(has_room), has_threads_(use_threads(threads)) {}
  ~ArrowReader() override { forget_passed(); }  // Their memory goes back to the pool.
  ArrowReader(const ArrowReader&) = delete;
  ArrowReader& operator=(const ArrowReader&) = delete;

  Failure open(std::string_view bytes) override {
    return guard_([&] {
      ::parquet::ReaderProperties pages(&pool_);
      pages.set_page_checksum_verification(true);
      ::parquet::ArrowReaderProperties arrays(has_threads_);
      arrays.set_pre_buffer(false);
      arrays.set_arrow_extensions_enabled(true);
      ::parquet::arrow::FileReaderBuilder builder;
      ARROW_RETURN_NOT_OK(builder.Open(
          std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(bytes)),
          pages));
      ARROW_ASSIGN_OR_RAISE(file_, builder.memory_pool(&pool_)->properties(arrays)->Build());
      return read_schema();
    });
  }

  std::span<const ColumnInfo> columns() const override { return infos_; }
  std::int64_t rows() const override { return metadata_->num_rows(); }
  std::string_view pandas_metadata() const override { return pandas_; }

  void add_range(std::string_view name, std::int64_t start, std::int64_t step) override {
    ranges_[fields_.size()] = {start, step};
    add_field(arrow::field(std::string(name), arrow::int64()));
  }

  Failure start(std::span<const std::size_t> columns, Passing passing,
                std::int64_t batch_rows) override {
    passed_columns_.assign(passing.columns.begin(), passing.columns.end());
    next_passed_ = passing.first;
    step_ = passing.step;
    read_ = passed_columns_;
    read_.insert(read_.end(), columns.begin(), columns.end());
    std::ranges::sort(read_);
    read_.erase(std::ranges::unique(read_).begin(), read_.end());
    file_->set_batch_size(batch_rows);
    group_.reset();
    next_group_ = 0;
    rows_left_ = first_row_ = 0;
    return nullptr;
  }

  Failure next(std::int64_t& rows) override {
    return guard_([&] {
      held_.clear();
      if (const Status status = read_batch(); !status.ok()) return with_culprit(status);
      rows = batch_ ? batch_->num_rows() : 0;
      return rows > 0 && !passed_columns_.empty() ? pass_batch_on() : Status::OK();
    });
  }

  Failure cells(std::size_t column, Form form, Cells& cells) override {
    return guard_([&] {
      ARROW_RETURN_NOT_OK(
          held_.emplace_back().read(batch_->column(place_of(column)), form, &pool_));
      cells = held_.back().cells();
      return Status::OK();
    });
  }

  arrow::FieldVector passed_fields() const override {
    arrow::FieldVector fields;
    for (const std::size_t column : passed_columns_) fields.push_back(fields_[column]);
    return fields;
  }

 private:
  int place_of(std::size_t column) const {
    return static_cast<int>(std::ranges::lower_bound(read_, column) - read_.begin());
  }

  void add_field(const std::shared_ptr<arrow::Field>& field) {
    fields_.push_back(field);
    ColumnInfo& info = infos_.emplace_back(describe(field->type()));
    info.name = field->name();
    info.type = type_names_.emplace_back(field->type()->ToString());
  }

  Status read_schema() {
    std::shared_ptr<arrow::Schema> schema;
    ARROW_RETURN_NOT_OK(file_->GetSchema(&schema));
    metadata_ = file_->parquet_reader()->metadata();
    if (const auto& keys = metadata_->key_value_metadata())
      pandas_ = keys->Get("pandas").ValueOr("");
    for (const auto& field : schema->fields()) add_field(field);
    // Parquet stores a column for each leaf of a field that has parts.
    const ::parquet::SchemaDescriptor& stored = *metadata_->schema();
    for (int leaf = 0; leaf < stored.num_columns(); ++leaf)
      owners_.push_back(stored.group_node()->FieldIndex(*stored.GetColumnRoot(leaf)));
    std::int64_t rows = 0;
    for (int group = 0; group < metadata_->num_row_groups(); ++group) {
      const auto chunks = metadata_->RowGroup(group);
      if (chunks->num_rows() < 0 || __builtin_add_overflow(rows, chunks->num_rows(), &rows))
        return Status::Invalid("row group ", group + 1, " has ", chunks->num_rows(), " rows");
      for (int leaf = 0; leaf < stored.num_columns(); ++leaf) {
        infos_.at(owners_[leaf]).bytes += std::clamp<std::int64_t>(
            chunks->ColumnChunk(leaf)->total_uncompressed_size(), 0, INT32_MAX);
      }
    }
    return rows == metadata_->num_rows() ? Status::OK()
                                         : Status::Invalid("its counts of rows disagree");
  }

  Result<std::unique_ptr<arrow::RecordBatchReader>> open_group(
      int group, std::span<const std::size_t> columns) {
    std::vector<int> leaves;
    for (int leaf = 0; leaf < std::ssize(owners_); ++leaf) {
      if (std::ranges::binary_search(columns, owners_[leaf])) leaves.push_back(leaf);
    }
    return file_->GetRecordBatchReader({group}, leaves);
  }

  /// One row group at a time, since each may have its own dictionaries.
  Status read_batch() {
    batch_.reset();
    while (true) {
      if (group_) ARROW_RETURN_NOT_OK(group_->ReadNext(&batch_));
      if (batch_) break;
      if (rows_left_ != 0)
        return Status::Invalid("row group ", next_group_, " lacks ", rows_left_, " rows");
      if (next_group_ == metadata_->num_row_groups()) return Status::OK();
      rows_left_ = metadata_->RowGroup(next_group_)->num_rows();
      ARROW_ASSIGN_OR_RAISE(group_, open_group(next_group_++, read_));
    }
    rows_left_ -= batch_->num_rows();
    ARROW_RETURN_NOT_OK(add_ranges());
    if (batch_->num_columns() != std::ssize(read_)) return Status::Invalid("a column has no data");
    return batch_->ValidateFull();
  }

  /// Reads each column of the row group alone, to say which one fails.
  Status with_culprit(const Status& failure) {
    for (const std::size_t& column : read_) {
      auto reader = open_group(std::max(next_group_ - 1, 0), {&column, 1});
      Status status = reader.status();
      for (BatchPointer batch;
           status.ok() && (status = (*reader)->ReadNext(&batch)).ok() && batch;) {
      }
      if (!status.ok())
        return Status::Invalid("column '", fields_[column]->name(), "': ", status.message());
    }
    return failure;
  }

  Status add_ranges() {
    for (const auto& [column, range] : ranges_) {
      if (!std::ranges::binary_search(read_, column)) continue;
      std::vector<std::uint64_t> numbers(batch_->num_rows());
      for (std::uint64_t row = first_row_; std::uint64_t & number : numbers)
        number = range[0] + row++ * range[1];
      const auto array = std::make_shared<arrow::Int64Array>(
          batch_->num_rows(), arrow::Buffer::FromVector(std::move(numbers)));
      ARROW_ASSIGN_OR_RAISE(batch_,
                            batch_->AddColumn(batch_->num_columns(), fields_[column], array));
    }
    first_row_ += batch_->num_rows();
    return Status::OK();
  }

  Status pass_batch_on() {
    std::vector<int> places(passed_columns_.size());
    std::ranges::transform(passed_columns_, places.begin(),
                           [&](std::size_t column) { return place_of(column); });
    ARROW_ASSIGN_OR_RAISE(BatchPointer passed, batch_->SelectColumns(places));
    if (step_ > 1) {
      arrow::Int64Builder picked(&pool_);
      for (; next_passed_ < batch_->num_rows(); next_passed_ += step_)
        ARROW_RETURN_NOT_OK(picked.Append(next_passed_));
      next_passed_ -= batch_->num_rows();
      ARROW_ASSIGN_OR_RAISE(const ArrayPointer rows, picked.Finish());
      ARROW_ASSIGN_OR_RAISE(const arrow::Datum taken, arrow::compute::Take(passed, rows));
      passed = taken.record_batch();
    }
    if (passed->num_rows() > 0) pass_on(std::move(passed));
    return Status::OK();
  }

  BudgetedPool pool_;
  bool has_threads_;
  Guard guard_;
  std::unique_ptr<::parquet::arrow::FileReader> file_;
  std::shared_ptr<::parquet::FileMetaData> metadata_;
  arrow::FieldVector fields_;
  std::map<std::size_t, std::array<std::int64_t, 2>>
      ranges_;  ///< By column: the start and the step.
  std::string pandas_;
  std::deque<std::string> type_names_;
  std::vector<ColumnInfo> infos_;
  std::vector<std::size_t> owners_;  ///< For each leaf, its column.

  std::vector<std::size_t> read_;  ///< Sorted.
  std::vector<std::size_t> passed_columns_;
  std::int64_t next_passed_ = 0;  ///< Counted from the start of the next batch.
  std::int64_t step_ = 1;
  std::int64_t first_row_ = 0;  ///< Of the next batch.
  int next_group_ = 0;
  std::int64_t rows_left_ = 0;  ///< In this row group.
  std::unique_ptr<arrow::RecordBatchReader> group_;
  BatchPointer batch_;
  std::deque<HeldCells> held_;
};

}  // namespace

FileReader* make_arrow_reader(HasRoom has_room, int threads) {
  return new ArrowReader(has_room, threads);
}

}  // namespace tsrun::parquet

extern "C" [[gnu::visibility("default")]] const tsrun::parquet::Library tsrun_parquet = {
    tsrun::parquet::make_arrow_reader, tsrun::parquet::make_arrow_writer};

#include <arrow/array.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/bitmap_builders.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "io/parquet/arrow/support.h"

namespace tsrun::parquet {
namespace {

using BufferPointer = std::shared_ptr<arrow::Buffer>;

/// A row group stays in memory until it is complete.
constexpr std::int64_t most_group_bytes = std::int64_t{64} << 20;
constexpr std::int64_t most_group_rows = std::int64_t{1} << 20;

class PendingBytes : public arrow::io::OutputStream {
 public:
  Status Write(const void* data, std::int64_t size) override {
    pending_.append(static_cast<const char*>(data), size);
    position_ += size;
    return Status::OK();
  }
  Result<std::int64_t> Tell() const override { return position_; }
  Status Close() override { return Status::OK(); }
  bool closed() const override { return false; }

  std::string_view take() { return taken_ = std::exchange(pending_, {}); }

 private:
  std::string pending_;
  std::string taken_;
  std::int64_t position_ = 0;
};

TypePointer written_type(const WrittenColumn& column) {
  switch (column.cells.dtype) {
    case DType::Bool: return arrow::boolean();
    case DType::Int8: return arrow::int8();
    case DType::Int16: return arrow::int16();
    case DType::Int32: return arrow::int32();
    case DType::Int64: return arrow::int64();
    case DType::UInt8: return arrow::uint8();
    case DType::UInt16: return arrow::uint16();
    case DType::UInt32: return arrow::uint32();
    case DType::UInt64: return arrow::uint64();
    case DType::Float32: return arrow::float32();
    case DType::Float64: return arrow::float64();
    default: return column.is_binary ? arrow::binary() : arrow::utf8();
  }
}

Result<BufferPointer> validity(const std::uint8_t* nulls, std::int64_t count) {
  if (nulls == nullptr) return nullptr;
  std::vector<std::uint8_t> valid(count);
  for (std::int64_t i = 0; i < count; ++i) valid[i] = nulls[i] ^ 1;
  return arrow::internal::BytesToBits(valid);
}

/// The usual types have 32-bit offsets, and more programs read those.
Result<BufferPointer> offsets(const std::int64_t* starts, std::int64_t count) {
  if (starts[count] > INT32_MAX) return Status::CapacityError("a few rows take more than 2 GiB");
  return arrow::Buffer::FromVector(std::vector<std::int32_t>(starts, starts + count + 1));
}

/// The elements first, first + step, ... Strings come only with a step of 1.
Result<ArrayPointer> elements(const WrittenColumn& column, std::int64_t first, std::int64_t step,
                              const BufferPointer& valid) {
  const Cells& cells = column.cells;
  const std::int64_t count = cells.count / step;
  const auto* bytes = static_cast<const std::uint8_t*>(cells.values);
  arrow::BufferVector buffers = {valid, nullptr};
  if (cells.dtype == DType::String) {
    ARROW_ASSIGN_OR_RAISE(buffers[1], offsets(cells.text_starts, count));
    buffers.push_back(std::make_shared<arrow::Buffer>(bytes, cells.text_starts[count]));
  } else {
    std::vector<std::uint8_t> own(count * size_of(cells.dtype));
    with_element_type(cells.dtype, [&]<class T>(T) {
      for (std::int64_t i = 0; i < count; ++i)
        std::memcpy(&own[i * sizeof(T)], bytes + (first + i * step) * sizeof(T), sizeof(T));
    });
    ARROW_ASSIGN_OR_RAISE(buffers[1], cells.dtype == DType::Bool
                                          ? arrow::internal::BytesToBits(own)
                                          : arrow::Buffer::FromVector(std::move(own)));
  }
  return arrow::MakeArray(arrow::ArrayData::Make(written_type(column), count, std::move(buffers)));
}

Result<ArrayPointer> innermost(const WrittenColumn& column) {
  const std::int64_t width = std::max<std::int64_t>(std::ssize(column.fields), 1);
  ARROW_ASSIGN_OR_RAISE(const BufferPointer valid,
                        validity(column.cells.nulls, column.cells.count / width));
  if (column.fields.empty()) return elements(column, 0, 1, valid);
  arrow::ArrayVector fields(width);
  for (std::int64_t i = 0; i < width; ++i) {
    ARROW_ASSIGN_OR_RAISE(fields[i], elements(column, i, width, nullptr));
  }
  return arrow::StructArray::Make(
      fields, std::vector<std::string>(column.fields.begin(), column.fields.end()), valid);
}

Result<ArrayPointer> array_of(const WrittenColumn& column, std::int64_t count,
                              std::size_t depth = 0) {
  if (!column.has_type) return std::make_shared<arrow::NullArray>(count);
  if (depth == column.cells.levels.size()) return innermost(column);
  const Level& level = column.cells.levels[depth];
  ARROW_ASSIGN_OR_RAISE(const ArrayPointer items, array_of(column, level.starts[count], depth + 1));
  ARROW_ASSIGN_OR_RAISE(const BufferPointer starts, offsets(level.starts, count));
  ARROW_ASSIGN_OR_RAISE(const BufferPointer valid, validity(level.nulls, count));
  return std::make_shared<arrow::ListArray>(arrow::list(items->type()), count, starts, items,
                                            valid);
}

/// Those of an array and of its parts, if they have indices of fewer than 32 bits.
void add_narrow_dictionaries(const arrow::ArrayData& data, arrow::ArrayVector& found) {
  if (data.dictionary && data.type->bit_width() < 32)
    found.push_back(arrow::MakeArray(data.dictionary));
  for (const auto& part : data.child_data) add_narrow_dictionaries(*part, found);
}

class ArrowWriter : public FileWriter {
 public:
  ArrowWriter(HasRoom has_room, int threads)
      : pool_(has_room), has_threads_(use_threads(threads)) {}

  void take_from(FileReader& source, std::span<const std::string_view> names,
                 std::string_view pandas_metadata) override {
    source_ = &static_cast<PassingReader&>(source);
    fields_ = source_->passed_fields();
    for (std::size_t i = 0; i < fields_.size(); ++i)
      fields_[i] = fields_[i]->WithName(std::string(names[i]));
    if (!pandas_metadata.empty())
      keys_ = arrow::key_value_metadata({"pandas"}, {std::string(pandas_metadata)});
  }

  Failure write(std::int64_t rows, std::span<const WrittenColumn> columns) override {
    return guard_([&] {
      arrow::ArrayVector arrays;
      for (const WrittenColumn& column : columns) {
        ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(), array_of(column, rows));
        if (!file_)
          fields_.push_back(arrow::field(std::string(column.name), arrays.back()->type()));
      }
      if (!file_) ARROW_RETURN_NOT_OK(open());
      for (std::int64_t done = 0; done < rows;) {
        ARROW_ASSIGN_OR_RAISE(const std::int64_t count, write_part(arrays, done, rows - done));
        done += count;
      }
      return Status::OK();
    });
  }

  Failure close() override {
    return guard_([&] { return file_->Close(); });
  }
  std::string_view take_bytes() override { return sink_->take(); }

 private:
  Status open() {
    schema_ = arrow::schema(fields_, keys_);
    ::parquet::WriterProperties::Builder pages;
    pages.memory_pool(&pool_)->compression(arrow::Compression::SNAPPY)->enable_page_checksum();
    pages.max_row_group_length(most_group_rows);
    const auto arrays = ::parquet::ArrowWriterProperties::Builder()
                            .store_schema()
                            ->set_use_threads(has_threads_)
                            ->build();
    // Floats seldom repeat, and to find that out takes longer than to write them.
    std::shared_ptr<::parquet::SchemaDescriptor> stored;
    ARROW_RETURN_NOT_OK(
        ::parquet::arrow::ToParquetSchema(schema_.get(), *pages.build(), *arrays, &stored));
    for (int i = 0; i < stored->num_columns(); ++i) {
      const ::parquet::ColumnDescriptor& leaf = *stored->Column(i);
      if (leaf.physical_type() == ::parquet::Type::FLOAT ||
          leaf.physical_type() == ::parquet::Type::DOUBLE)
        pages.disable_dictionary(leaf.path());
    }
    ARROW_ASSIGN_OR_RAISE(
        file_, ::parquet::arrow::FileWriter::Open(*schema_, &pool_, sink_, pages.build(), arrays));
    return Status::OK();
  }

  /// A row group has one dictionary for each column, which could outgrow its indices.
  bool changes_dictionary(const arrow::ArrayVector& parts) {
    arrow::ArrayVector now;
    for (const ArrayPointer& part : parts) add_narrow_dictionaries(*part->data(), now);
    const arrow::ArrayVector before = std::exchange(dictionaries_, now);
    const auto are_equal = [](const ArrayPointer& a, const ArrayPointer& b) {
      return a->Equals(b);
    };
    return !before.empty() && !std::ranges::equal(before, now, are_equal);
  }

  /// As many rows as the source has in one batch. Returns how many.
  Result<std::int64_t> write_part(const arrow::ArrayVector& arrays, std::int64_t first,
                                  std::int64_t count) {
    arrow::ArrayVector parts;
    if (source_ != nullptr) {
      ARROW_ASSIGN_OR_RAISE(const BatchPointer passed, source_->take_passed(count));
      parts = passed->columns();
      count = passed->num_rows();
    }
    for (const ArrayPointer& array : arrays) parts.push_back(array->Slice(first, count));
    if (changes_dictionary(parts) || pool_.bytes_allocated() - bytes_at_group_ > most_group_bytes) {
      ARROW_RETURN_NOT_OK(file_->NewBufferedRowGroup());
      bytes_at_group_ = pool_.bytes_allocated();
    }
    ARROW_RETURN_NOT_OK(file_->WriteRecordBatch(*arrow::RecordBatch::Make(schema_, count, parts)));
    return count;
  }

  BudgetedPool pool_;
  bool has_threads_;
  Guard guard_;
  PassingReader* source_ = nullptr;
  arrow::FieldVector fields_;
  arrow::ArrayVector dictionaries_;  ///< The narrow ones of the last rows.
  std::shared_ptr<arrow::KeyValueMetadata> keys_;
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<PendingBytes> sink_ = std::make_shared<PendingBytes>();
  std::unique_ptr<::parquet::arrow::FileWriter> file_;
  std::int64_t bytes_at_group_ = 0;  ///< What the pool held when this row group began.
};

}  // namespace

FileWriter* make_arrow_writer(HasRoom has_room, int threads) {
  return new ArrowWriter(has_room, threads);
}

}  // namespace tsrun::parquet

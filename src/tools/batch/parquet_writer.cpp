// Results as Parquet; declared in writer.h. A row is spelt as a record of its cells, which any rank
// can make. encode() sorts those into columns.

#include "io/parquet/column_buffer.h"
#include "io/parquet/loader.h"
#include "io/tensors/tensor_text.h"
#include "tools/batch/writer.h"
#include "tools/ranks/packing.h"

namespace tsrun::batch {
namespace {

using parquet::ColumnBuffer;

constexpr std::size_t most_buffered_bytes = std::size_t{2} << 20;

/// Few programs read narrower floats than these.
DType dtype_in_parquet(DType dtype) {
  return is_half(dtype) || is_small_float(dtype) ? DType::Float32 : held_as(dtype);
}

ColumnBuffer column_for(const Result& result) {
  const DType dtype = dtype_in_parquet(result.tensor.dtype());
  std::vector<std::string> fields;
  for (std::int64_t i = 0; result.labels && dtype != DType::String && i < result.labels->count();
       ++i)
    fields.push_back(element_text(*result.labels, i));
  return {result.name, dtype, result.row_shape.size(), std::move(fields)};
}

void put_cells(std::string& out, const Result& result, std::int64_t row, std::int64_t rows) {
  for (const std::int64_t size : result.row_shape) put_number(out, size);
  const Tensor& tensor = result.tensor;
  const std::int64_t first = row * result.row_size;
  const std::int64_t count = rows * result.row_size;
  if (tensor.dtype() == DType::String) {
    for (std::int64_t i = 0; i < count; ++i) put_text(out, tensor.string_at(first + i));
  } else if (dtype_in_parquet(tensor.dtype()) == held_as(tensor.dtype())) {
    const std::size_t size = size_of(tensor.dtype());
    out.append(reinterpret_cast<const char*>(tensor.data()) + first * size, count * size);
  } else {
    for (std::int64_t i = 0; i < count; ++i) {
      const auto wide = static_cast<float>(tensor.number_at(first + i));
      out.append(reinterpret_cast<const char*>(&wide), sizeof wide);
    }
  }
}

class ParquetWriter : public RowWriter {
 public:
  ParquetWriter(const RowSource& source, ParquetStyle style)
      : style_(std::move(style)),
        file_(parquet::make_file_writer(style_.threads)),
        passed_bytes_(source.passed_bytes()) {
    if (passed_bytes_ > 0) {
      source.pass_kept_to(*file_);
    } else {
      for (const std::string& name : source.kept_names())
        kept_.emplace_back(name, DType::String, 0);
    }
  }

  void spell_kept(std::string& out, const std::vector<KeptValue>& values) const override {
    for (std::size_t i = 0; i < kept_.size(); ++i) {
      const bool is_null = i >= values.size() || (values[i].is_json && values[i].text == "null");
      out += is_null ? absent : present;
      if (!is_null) put_text(out, values[i].text);
    }
  }

  void accept(std::string& /*out*/, const Results& results) override {
    if (results_.empty()) add_columns(results);
    const auto fits = [](const ColumnBuffer& column, const Result& result) {
      return column.name() == result.name && column.rank() == result.row_shape.size() &&
             column.dtype() == dtype_in_parquet(result.tensor.dtype());
    };
    if (std::ranges::equal(results_, results, fits)) return;
    throw Error("this row has results of other ranks or dtypes than the columns are for")
        .hint("JSON Lines can hold such results");
  }

  void write(std::string& out, std::string_view kept, const Results& results,
             std::int64_t row) const override {
    (out += present) += kept;
    for (const Result& result : results) put_cells(out, result, row, 1);
  }

  void write_run(std::string& out, const Results& results, std::int64_t first,
                 std::int64_t count) const override {
    put_number(out += run_of_rows, count);
    for (const Result& result : results) put_cells(out, result, first, count);
  }

  void write_error(std::string& out, std::string_view kept, const std::string& message,
                   std::int64_t line) override {
    if (results_.empty() && rows_ >= most_waiting)
      throw Error("the first ", most_waiting, " rows all failed, so the table has no columns");
    (out += absent) += kept;
    put_text(out, printable(message));
    put_number(out, line);
  }

  void finish(std::string& out) override { out += end_of_rows; }

  std::string_view encode(std::string_view rows) override {
    while (!rows.empty() && rows[0] != end_of_rows) {
      const std::size_t before = rows.size();
      const std::int64_t count = take_rows(rows);
      rows_ += count;
      buffered_bytes_ += before - rows.size() + count * passed_bytes_;
      if (buffered_bytes_ >= most_buffered_bytes && !results_.empty()) write_columns();
    }
    if (!rows.empty()) close();
    return file_->take_bytes();
  }

 private:
  static constexpr char absent = 0;
  static constexpr char present = 1;
  static constexpr char run_of_rows = 2;
  static constexpr char end_of_rows = 3;

  static char take_mark(std::string_view& rest) {
    const char mark = rest[0];
    rest.remove_prefix(1);
    return mark;
  }

  /// They start with a null for each bad row so far.
  void add_columns(const Results& results) {
    for (const Result& result : results) {
      ColumnBuffer& column = results_.emplace_back(column_for(result));
      for (std::size_t i = 0; i < rows_; ++i) column.add_null();
    }
  }

  void take_cells(std::string_view& rest, ColumnBuffer& column, std::int64_t rows) {
    shape_.resize(column.rank());
    std::int64_t count = rows;
    for (std::int64_t& size : shape_) count *= size = take_number(rest);
    column.add_cells(shape_, rows);
    if (column.dtype() == DType::String) {
      for (; count > 0; --count) column.add_text(take_text(rest));
      return;
    }
    column.add_numbers(rest.substr(0, count * size_of(column.dtype())));
    rest.remove_prefix(count * size_of(column.dtype()));
  }

  /// Takes one record, and returns how many rows it has.
  std::int64_t take_rows(std::string_view& rest) {
    const char mark = take_mark(rest);
    const std::int64_t rows = mark == run_of_rows ? take_number(rest) : 1;
    const auto take_if = [&](bool is_present, ColumnBuffer& column) {
      if (is_present) return take_cells(rest, column, rows);
      for (std::int64_t i = 0; i < rows; ++i) column.add_null();
    };
    for (ColumnBuffer& column : kept_) take_if(take_mark(rest) == present, column);
    for (ColumnBuffer& column : results_) take_if(mark != absent, column);
    for (ColumnBuffer& column : errors_) take_if(mark == absent, column);
    return rows;
  }

  void write_columns() {
    std::vector<parquet::WrittenColumn> views;
    for (auto* columns : {&kept_, &results_, &errors_}) {
      for (ColumnBuffer& column : *columns) views.push_back(column.view());
    }
    check(file_->write(static_cast<std::int64_t>(rows_), views));
    for (auto* columns : {&kept_, &results_, &errors_}) {
      for (ColumnBuffer& column : *columns) column.clear();
    }
    rows_ = buffered_bytes_ = 0;
  }

  void close() {
    if (results_.empty()) add_columns(style_.usual_results());
    if (results_.empty()) {
      for (const std::string& name : style_.fetched) results_.emplace_back(name);
    }
    write_columns();
    check(file_->close());
  }

  static void check(parquet::Failure failure) {
    if (failure != nullptr) throw Error("cannot write Parquet: ", failure).as(Error::Kind::Runtime);
  }

  ParquetStyle style_;
  std::unique_ptr<parquet::FileWriter> file_;
  std::size_t passed_bytes_;
  std::vector<ColumnBuffer> kept_;
  std::vector<ColumnBuffer> results_;
  std::vector<ColumnBuffer> errors_ =
      style_.has_errors
          ? std::vector<ColumnBuffer>{{"error", DType::String, 0}, {"line", DType::Int64, 0}}
          : std::vector<ColumnBuffer>();
  std::size_t rows_ = 0;  ///< In the columns.
  std::size_t buffered_bytes_ = 0;
  Shape shape_;
};

}  // namespace

std::unique_ptr<RowWriter> parquet_writer(const RowSource& source, ParquetStyle style) {
  return std::make_unique<ParquetWriter>(source, std::move(style));
}

}  // namespace tsrun::batch

#include "io/parquet/columns.h"

#include "io/parquet/block.h"
#include "io/tables/selection.h"

namespace tsrun::parquet {
namespace {

bool has_nulls(Reader& reader, const tables::Columns& columns) {
  for (reader.start(columns); reader.next();) {
    for (const std::size_t column : columns) {
      if (reader.cells(column, Form::Elements).nulls != nullptr) return true;
    }
  }
  return false;
}

/// As for CSV: whole numbers are int64, unless one is missing.
DType natural_dtype(Reader& reader, const tables::Columns& columns) {
  const auto are_all = [&](std::initializer_list<DType> dtypes) {
    return std::ranges::all_of(columns, [&](std::size_t column) {
      return std::ranges::count(dtypes, reader.info(column).dtype) > 0;
    });
  };
  if (are_all({DType::String})) return DType::String;
  for (const DType whole : {DType::Bool, DType::Int64, DType::UInt64}) {
    if (are_all({DType::Bool, whole})) return has_nulls(reader, columns) ? DType::Float64 : whole;
  }
  return DType::Float64;
}

using RowSink = std::function<void(const Tensor& rows)>;

/// Stacks rows, whose first decides the shape of all; or hands them to a sink, if there is one.
class RowStack {
 public:
  RowStack(const Reader& reader, DType dtype, std::int64_t width, const RowSink& sink)
      : reader_(reader), sink_(sink), all_({dtype, {0, width}}) {}

  void add(const Tensor& row, std::int64_t number) {
    if (number == 0) {
      Shape shape = row.shape();
      shape.insert(shape.begin(), sink_ ? 1 : reader_.total_rows());
      all_ = Tensor({row.dtype(), shape});
      row_shape_ = row.shape();
    }
    if (row.shape() != row_shape_)
      throw Error("this row has the shape ", row.shape(), ", but the first has ", row_shape_)
          .hint("`tsrun batch` takes rows of differing shapes");
    if (number >= reader_.total_rows()) throw Error("the file has more rows than its footer says");
    if (sink_) return sink_(row.reshaped(all_.shape()));
    std::ranges::copy(row.raw(), all_.data() + number * row.bytes());
    if (row.dtype() == DType::String) texts_.push_back(row.storage());
  }

  Tensor finish() const { return all_.dtype() == DType::String && !sink_ ? all_.clone() : all_; }

 private:
  const Reader& reader_;
  const RowSink& sink_;
  Tensor all_;
  Shape row_shape_;
  std::vector<std::shared_ptr<std::byte>> texts_;  ///< Keeps strings alive.
};

Tensor read_columns(Reader& reader, const tables::Columns& columns, DType dtype,
                    const RowSink& sink) {
  check_columns(reader, columns, dtype);
  const bool is_matrix = !has_lists(reader.header(), columns);
  RowStack stack(reader, dtype, std::ssize(columns), sink);
  for (reader.start(columns); reader.next();) {
    const Block block(reader, columns, dtype);
    if (sink && is_matrix && block.next_fault(0) >= reader.rows()) {
      sink(block.matrix());
      continue;
    }
    for (std::int64_t row = 0; row < reader.rows(); ++row) {
      try {
        block.check(row);
        stack.add(is_matrix ? row_of(block.matrix(), row) : block.row(row),
                  reader.first_row() + row);
      } catch (Error& error) {
        error.in_file(cat(reader.header().file, ":", reader.first_row() + row + 1));
        throw;
      }
    }
  }
  return stack.finish();
}

}  // namespace

std::vector<TableTensor> read_table(const Bytes& bytes, const std::string& path,
                                    const std::vector<ColumnRequest>& requests,
                                    const std::vector<std::string>& inputs) {
  Reader reader(bytes, path);
  std::vector<TableTensor> tensors;
  for (const tables::Columns& columns : choose_columns(reader.header(), requests, inputs)) {
    const ColumnRequest& request = requests[tensors.size()];
    if (request.is_optional && columns.empty()) {
      tensors.push_back({.is_absent = true});
      continue;
    }
    const std::optional<DType> stated = request.dtype;
    const DType dtype = stated ? *stated : natural_dtype(reader, columns);
    const Literal literal = {.tensor = read_columns(reader, columns, dtype, request.sink),
                             .has_dtype = stated.has_value(),
                             .is_wide = !stated && is_number(dtype)};
    tensors.push_back({literal, column_names(reader.header(), columns)});
  }
  return tensors;
}

}  // namespace tsrun::parquet

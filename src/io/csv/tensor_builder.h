#pragma once

#include "core/convert.h"
#include "io/csv/values.h"
#include "io/tables/header.h"

namespace tsrun::csv {

/// Gathers some columns of a table, row by row, into a tensor [rows, columns].
class TensorBuilder {
 public:
  /// Without a `dtype`, the cells decide it.
  TensorBuilder(const Reader& reader, tables::Columns columns, std::optional<DType> dtype);

  const tables::Columns& columns() const { return columns_; }

  /// Takes the cells of the reader's current row.
  void add_row(Values& values);
  /// About how much memory the rows take.
  std::size_t bytes() const { return used_ + text_bytes_; }
  /// Gives the rows so far, and starts again.
  Literal finish();

 private:
  std::byte* add_element();
  void add_open_number(Values& values, std::size_t column);
  bool add_whole(std::string_view plain);
  void become_floats();

  const Reader& reader_;
  tables::Columns columns_;
  bool has_dtype_;
  /// Without a stated one, numbers are int64 or uint64 for as long as one of these holds them all.
  DType dtype_;
  bool has_negative_ = false;
  std::int64_t rows_ = 0;
  std::vector<std::byte> bytes_;
  std::size_t used_ = 0;
  std::vector<std::string> strings_;
  std::size_t text_bytes_ = 0;
};

}  // namespace tsrun::csv

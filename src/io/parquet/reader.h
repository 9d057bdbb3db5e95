#pragma once

#include "core/error.h"
#include "io/file.h"
#include "io/parquet/library.h"
#include "io/tables/header.h"

namespace tsrun::parquet {

/// .parquet, .parq or .pq, in any letter case.
bool is_parquet_path(const std::string& path);
/// Whether these are the first bytes of a Parquet file.
bool has_signature(std::string_view start);

/// The rows of a Parquet file, a batch at a time and in constant memory. Its errors name the file.
class Reader {
 public:
  Reader(Bytes bytes, const std::string& path, int threads = 1);

  const tables::Header& header() const { return header_; }
  const ColumnInfo& info(std::size_t column) const { return file_->columns()[column]; }
  std::int64_t total_rows() const { return file_->rows(); }
  /// About how much one row of those columns takes.
  std::int64_t row_bytes(const tables::Columns& columns) const;

  /// Goes to the start, and will read only these columns.
  void start(const tables::Columns& columns, Passing passing = {});
  /// Moves to the next batch, if there is one.
  bool next();
  std::int64_t rows() const { return rows_; }
  /// How many rows lie before this batch.
  std::int64_t first_row() const { return first_row_; }
  /// They last until the next batch.
  Cells cells(std::size_t column, Form form);

  /// Has `writer` start its rows with the columns that are passed on. pandas will know their types
  /// again, and with `keeps_index` which of them are its index.
  void pass_to(FileWriter& writer, const std::vector<std::string>& names, bool keeps_index) const;

 private:
  void check(Failure failure, std::string_view what) const;

  Bytes bytes_;
  std::unique_ptr<FileReader> file_;
  tables::Header header_;
  std::int64_t first_row_ = 0;
  std::int64_t rows_ = 0;
  std::int64_t batches_ = 0;
};

/// One of cells that are strings.
inline std::string_view text_at(const Cells& cells, std::int64_t index) {
  return {static_cast<const char*>(cells.values) + cells.text_starts[index],
          static_cast<std::size_t>(cells.text_starts[index + 1] - cells.text_starts[index])};
}

inline bool is_null(const std::uint8_t* nulls, std::int64_t index) {
  return nulls != nullptr && nulls[index] != 0;
}

}  // namespace tsrun::parquet

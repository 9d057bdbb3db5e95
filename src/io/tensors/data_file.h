#pragma once

#include "io/csv/columns.h"
#include "io/csv/table_options.h"
#include "io/tensors/tensor_files.h"

namespace tsrun {

/// A table or a file of tensors. It is opened once, so it may be a pipe.
class DataFile {
 public:
  /// With Any, a pipe or compressed data that is large goes to a temporary file.
  enum class Size : bool { FitsMemory, Any };

  explicit DataFile(std::string path, const csv::TableOptions& options = {},
                    Size size = Size::FitsMemory);

  const std::string& path() const { return path_; }
  bool is_table() const { return is_table_; }

  /// For a table: see read_table().
  std::vector<TableTensor> columns(const std::vector<ColumnRequest>& requests,
                                   const std::vector<std::string>& inputs = {}) const;

  /// See list_tensors(). A table is one tensor without a key.
  StoredTensors members(bool one_tensor_wanted = false) const;

  /// See read_tensor(). Only a table is read as `dtype`, since its 007 may be a string.
  Literal tensor(const std::optional<std::string>& key, std::optional<DType> dtype = {}) const;

  /// See read_for_input().
  std::optional<Literal> whole_for(const DeclaredType& type) const {
    return contents_ && !is_parquet() ? read_for_input(*contents_, path_, type) : std::nullopt;
  }

 private:
  bool is_parquet() const;

  std::string path_;
  csv::TableOptions options_;
  std::optional<Bytes> contents_;  ///< A file with the name of CSV is streamed instead.
  bool is_table_;
  Size size_;
};

}  // namespace tsrun

#pragma once

#include "io/parquet/arrow/support.h"

// Arrow's many types, in the few forms that tsrun takes.

namespace tsrun::parquet {

/// All but the name, the type and the size.
ColumnInfo describe(const TypePointer& type);

/// Cells, with the memory that they point to.
class HeldCells {
 public:
  Status read(ArrayPointer column, Form form, arrow::MemoryPool* pool);
  const Cells& cells() const { return cells_; }

 private:
  const std::uint8_t* nulls_of(const arrow::Array& array);
  Result<ArrayPointer> open_list(const arrow::Array& lists, arrow::MemoryPool* pool);

  Cells cells_{};
  ArrayPointer elements_;
  std::vector<Level> levels_;
  std::deque<std::vector<std::int64_t>> starts_;
  std::deque<std::vector<std::uint8_t>> flags_;
};

}  // namespace tsrun::parquet

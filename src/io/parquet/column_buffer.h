#pragma once

#include "core/shape.h"
#include "io/parquet/library.h"

namespace tsrun::parquet {

/// Gathers the cells of one column for a FileWriter. A cell is a tensor of a fixed rank, or null.
class ColumnBuffer {
 public:
  /// A column without a type has only nulls.
  explicit ColumnBuffer(std::string name) : name_(std::move(name)) {}
  /// With `fields`, the last axis is a struct of those.
  ColumnBuffer(std::string name, DType dtype, std::size_t rank,
               std::vector<std::string> fields = {});

  const std::string& name() const { return name_; }
  bool has_type() const { return dtype_.has_value(); }
  DType dtype() const { return dtype_.value_or(DType::Bool); }
  std::size_t rank() const { return starts_.size() + (fields_.empty() ? 0 : 1); }

  /// Starts cells of one shape. Their elements must follow.
  void add_cells(std::span<const std::int64_t> shape, std::int64_t count);
  void add_numbers(std::string_view bytes) { values_ += bytes; }
  void add_text(std::string_view text);
  void add_null();

  /// It lasts until the buffer changes. The first one decides whether strings are text or bytes,
  /// and a later one throws if it cannot keep to that.
  WrittenColumn view();
  void clear();

 private:
  std::string name_;
  std::optional<DType> dtype_;
  std::vector<std::string> fields_;
  std::optional<bool> is_binary_;

  std::vector<Ints> starts_;  ///< For each level of lists.
  std::string values_;
  Ints text_starts_ = {0};
  std::vector<std::uint8_t> nulls_;  ///< For each cell.
  bool has_bytes_ = false;           ///< A string is not UTF-8.

  std::vector<Level> levels_;
  std::vector<std::string_view> field_views_;
};

}  // namespace tsrun::parquet

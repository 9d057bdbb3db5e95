#pragma once

#include "core/convert.h"
#include "io/large_data.h"

namespace tsrun {

/// A tensor that may be larger than memory, from which any rows can be taken.
class StoredRows {
 public:
  /// Makes a tensor of that shape from the bytes of its elements, as they are stored.
  using Decode = std::function<Tensor(const Shape& shape, const Bytes& bytes)>;

  explicit StoredRows(Literal whole = {});
  /// Throws unless `data` holds `item_size` bytes for each element.
  StoredRows(TensorType type, Bytes data, std::size_t item_size, Decode decode);
  /// Numbers or booleans.
  static StoredRows over(const TensorType& type, Bytes data, std::endian order);

  const TensorType& type() const { return type_; }
  /// It is 0 for a scalar.
  std::int64_t count() const { return type_.shape.empty() ? 0 : type_.shape[0]; }
  bool is_in_memory() const { return !decode_; }
  /// How many rows to take at a time, to go through them all.
  std::int64_t rows_in_piece() const;

  /// Strings may point into this object.
  Literal take(std::span<const std::int64_t> rows) const;
  /// As many of `rows` rows from `first` on as there are.
  Literal take_run(std::int64_t first, std::int64_t rows) const;
  Literal whole() const;

  /// To a shape with as many rows and elements.
  void reshape(Shape shape);

 private:
  TensorType type_;
  Bytes data_;
  std::size_t item_size_;
  Decode decode_;
  Literal whole_;  ///< Where there is no `decode_`.
};

/// Makes StoredRows of blocks of rows, which all have one dtype and one shape of row.
class RowSpool {
 public:
  void add(const Tensor& rows);
  bool empty() const { return type_.shape.empty(); }
  StoredRows finish();

 private:
  TensorType type_{DType::Float32, {}};
  Spool elements_;
  Spool text_;  ///< An element that is a string tells where it lies in this.
};

}  // namespace tsrun

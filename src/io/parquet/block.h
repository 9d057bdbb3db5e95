#pragma once

#include <map>

#include "core/tensor.h"
#include "io/parquet/reader.h"

namespace tsrun::parquet {

/// Throws if one of the columns holds nothing that could be that dtype.
void check_columns(const Reader& reader, const tables::Columns& columns, DType dtype);

/// Some columns of a reader's current batch, in one dtype. The rules are those of CSV: a float may
/// round, nothing else may change, and a null is NaN or "".
class Block {
 public:
  Block(Reader& reader, const tables::Columns& columns, DType dtype);

  /// Throws if a cell of that row is wrong.
  void check(std::int64_t row) const {
    if (!faults_.empty() && faults_.contains(row)) throw Error(faults_.at(row));
  }

  /// The first row from this one on that has a wrong cell; or else more than there are.
  std::int64_t next_fault(std::int64_t row) const {
    const auto found = faults_.lower_bound(row);
    return found != faults_.end() ? found->first : INT64_MAX;
  }

  /// For columns without lists: [rows, columns].
  const Tensor& matrix() const { return matrix_; }

  /// For columns of which some hold lists: the elements of a row, in the shape that they have if
  /// there is one column.
  Tensor row(std::int64_t row) const;

 private:
  struct Part {
    std::size_t column;
    Cells cells;
    Tensor elements;  ///< Of a column beside lists.
  };

  void fill_matrix();
  void fill(const Part& part, std::int64_t begin, std::int64_t end, std::byte* out);
  void fill_floats(const Part& part, std::int64_t begin, std::int64_t end, float* out);
  template <class From>
  void fill_number(const Part& part, std::int64_t index, std::byte* out);
  void fill_from_text(const Part& part, std::int64_t index, std::byte* out);
  void note_fault(const Part& part, std::int64_t index, const std::string& problem);
  static Tensor texts(std::span<const Part> parts);
  Tensor row_of_part(const Part& part, std::int64_t row) const;

  const Reader& reader_;
  DType dtype_;
  std::vector<Part> parts_;
  Tensor matrix_;
  std::map<std::int64_t, Error> faults_;  ///< By row.
};

}  // namespace tsrun::parquet

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/convert.h"
#include "io/tables/header.h"

// Whole columns of a table, as tensors.

namespace tsrun {

struct DeclaredType;

/// Which columns a tensor is to be made of.
struct ColumnRequest {
  std::string name;       ///< Of the input, or empty.
  std::string selection;  ///< For select_columns(). If it is empty, a ColumnMatcher chooses.
  std::optional<DType> dtype;
  const DeclaredType* type = nullptr;
  /// The headings of the columns that this input was trained on, which the table must match.
  std::vector<std::string> trained_on;
  bool repeats_selection = false;  ///< The training data had the same, so it picks nothing else.
  /// Those that a checkpoint has for this input. They count unless the columns are listed or named.
  std::vector<std::string> restored;
  bool is_optional = false;  ///< It takes columns only by their names, and may find none.
  /// For a request with a dtype: takes the rows, some at a time, in place of the tensor.
  std::function<void(const Tensor& rows)> sink;
};

struct TableTensor {
  /// [rows, columns]. Without a dtype it is a wide literal: int64 if all cells are whole numbers,
  /// and else float64; or bool, or string.
  Literal literal;
  std::vector<std::string> headings;  ///< None if the table has no header.
  bool is_absent = false;             ///< The request was optional.
};

namespace tables {

/// The columns for each request. `inputs` are all that the model has.
std::vector<Columns> choose_columns(const Header& header,
                                    const std::vector<ColumnRequest>& requests,
                                    const std::vector<std::string>& inputs);

}  // namespace tables
}  // namespace tsrun

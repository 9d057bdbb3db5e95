#pragma once

#include "batch/column.h"
#include "batch/inputs.h"

namespace tsrun::batch {

/// The inputs that a row feeds, and their types.
struct Form {
  struct Part {
    const RowInput* input;
    TensorType type;
    bool has_batch_axis;
    bool operator==(const Part&) const = default;
  };
  std::vector<Part> parts;

  bool operator==(const Form&) const = default;
};

/// Rows of one form.
class Group {
 public:
  explicit Group(const std::vector<Field>& fields);

  bool takes(const std::vector<Field>& fields) const;
  /// Returns how many bytes the row takes.
  std::size_t add(const std::vector<Field>& fields);

  const Form& form() const { return form_; }
  const Column& column(std::size_t part) const { return columns_[part]; }
  std::int64_t rows() const { return rows_; }

 private:
  Form form_;
  std::vector<Column> columns_;
  std::int64_t rows_ = 0;
};

}  // namespace tsrun::batch

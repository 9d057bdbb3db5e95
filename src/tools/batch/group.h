#pragma once

#include "tools/batch/column.h"
#include "tools/batch/inputs.h"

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
  /// `number` counts all rows of the source, from 0. Returns how many bytes the row takes.
  std::size_t add(const std::vector<Field>& fields, std::int64_t number);

  const Form& form() const { return form_; }
  const Column& column(std::size_t part) const { return columns_[part]; }
  std::int64_t rows() const { return std::ssize(numbers_); }
  std::int64_t number_of(std::int64_t row) const { return numbers_[row]; }

 private:
  Form form_;
  std::vector<Column> columns_;
  std::vector<std::int64_t> numbers_;
};

}  // namespace tsrun::batch

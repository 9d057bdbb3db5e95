#pragma once

#include "tools/batch/column.h"
#include "tools/batch/rows.h"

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
  /// A run, whose first row has that number. It takes no other rows.
  Group(const RowRun& run, std::int64_t number);

  bool takes(const std::vector<Field>& fields) const;
  /// `number` counts all rows of the source, from 0. Returns how many bytes the row takes.
  std::size_t add(const std::vector<Field>& fields, std::int64_t number);

  const Form& form() const { return form_; }
  const Column& column(std::size_t part) const { return columns_[part]; }
  std::int64_t rows() const { return run_rows_ > 0 ? run_rows_ : std::ssize(numbers_); }
  std::int64_t number_of(std::int64_t row) const {
    return run_rows_ > 0 ? numbers_[0] + row : numbers_[row];
  }

 private:
  Form form_;
  std::vector<Column> columns_;
  std::vector<std::int64_t> numbers_;
  std::int64_t run_rows_ = 0;
};

}  // namespace tsrun::batch

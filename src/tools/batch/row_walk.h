#pragma once

#include <cmath>

#include "tools/batch/runner.h"
#include "tools/batch/window.h"

// For commands that sum rows up, where `batch` writes them out.

namespace tsrun::batch {

/// What tells the user which row is meant.
struct RowPlace {
  std::int64_t line = 0;
  std::string file;  ///< For a row that is a file.

  /// "rows.csv:7", or else the file.
  std::string text(const std::string& source) const {
    return file.empty() ? cat(source, ":", line) : file;
  }
};

/// NaN is the lowest of all.
inline bool is_lower(double a, double b) { return std::isnan(a) ? !std::isnan(b) : a < b; }

/// The few rows with the lowest values. Of equal ones, the first.
class LowestRows {
 public:
  using Entry = std::pair<double, RowPlace>;

  void add(double value, const RowPlace& place);
  const std::vector<Entry>& rows() const { return rows_; }

 private:
  std::vector<Entry> rows_;
};

/// The results of one row. They last until the next row.
struct RowResults {
  const Results* all;
  std::int64_t row;  ///< Among those of `all`.
  const Group* group;
  std::int64_t row_in_group;

  std::int64_t size(std::size_t result) const { return (*all)[result].row_size; }
  const Tensor& tensor(std::size_t result) const { return (*all)[result].tensor; }
  /// The row's first element in that tensor.
  std::int64_t start(std::size_t result) const { return row * size(result); }
  /// Of the row alone. It shares their elements.
  Tensor view(std::size_t result) const;
  /// Copies of what the row was fed.
  std::vector<Feed> feeds() const;
  double number(std::size_t result, std::int64_t i) const {
    return tensor(result).number_at(start(result) + i);
  }
};

using RowVisitor = std::function<void(const RowPlace&, std::span<const RowResults>)>;

/// Computes each row with each runner, and visits them in order. Gives how many there are. A bad
/// row ends it with an error.
std::int64_t walk_rows(RowSource& source, std::span<Runner* const> runners,
                       const WindowOptions& options, const RowVisitor& visit);

/// The first row, as a group. The inputs of `source` must outlive it.
std::optional<Group> first_row(RowSource& source);

}  // namespace tsrun::batch

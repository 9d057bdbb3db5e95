#pragma once

#include "io/tensors/stored_rows.h"
#include "runtime/session.h"

namespace tsrun {

struct DataColumn {
  std::string name;
  StoredRows rows;
};

/// Feeds that are cut into batches along their first axis. Large ones stay in their files.
class Dataset {
 public:
  /// Throws unless they have equally many rows, and convert to the dtypes of their nodes.
  Dataset(std::vector<DataColumn> columns, Session& session);

  bool empty() const { return columns_.empty(); }
  /// Without columns it counts as one row, so that an epoch is one step.
  std::int64_t rows() const { return rows_; }
  /// A feed for each column, for fill() to give values to.
  const std::vector<Feed>& feeds() const { return feeds_; }

  /// Puts those rows into the last feeds, one for each column.
  void fill(std::span<const std::int64_t> rows, std::vector<Feed>& feeds) const;

  /// "row 18 of 'x', in column 3", both from 1. Empty if no value is NaN.
  std::string first_nan() const;

  /// A checksum of the values, which tells one set of data from another.
  std::int64_t fingerprint() const;

 private:
  std::vector<DataColumn> columns_;
  std::vector<DType> dtypes_;
  std::vector<Feed> feeds_;
  std::int64_t rows_ = 1;
};

/// The same checksum for feeds that are not cut.
std::int64_t fingerprint_of(const std::vector<Feed>& feeds);

}  // namespace tsrun

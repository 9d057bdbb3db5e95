#pragma once

#include "runtime/session.h"

namespace tsrun {

/// Feeds that are cut into batches along their first axis.
class Dataset {
 public:
  /// Converts them to the dtypes of their nodes. Throws unless they have equally many rows.
  Dataset(std::vector<Feed> columns, Session& session);

  bool empty() const { return columns_.empty(); }
  /// Without columns it counts as one row, so that an epoch is one step.
  std::int64_t rows() const { return rows_; }
  const std::vector<Feed>& columns() const { return columns_; }

  /// Puts those rows into the last feeds, one for each column.
  void fill(std::span<const std::int64_t> rows, std::vector<Feed>& feeds) const;

 private:
  std::vector<Feed> columns_;
  std::int64_t rows_ = 1;
};

/// A checksum of the values, which tells one set of data from another.
std::int64_t fingerprint_of(const std::vector<Feed>& feeds);

/// 0, 1, ..., rows - 1, in an order that depends only on the seed and the epoch.
Ints shuffled_rows(std::int64_t rows, std::int64_t seed, std::int64_t epoch);

}  // namespace tsrun

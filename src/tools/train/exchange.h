#pragma once

#include "ir/builder.h"
#include "tools/ranks/ranks.h"
#include "tools/train/holding.h"

namespace tsrun {

/// Emits what turns one Holding of a value into another. The ranks have consecutive rows of a
/// batch, and as nearly equal numbers of them as can be.
///
/// An `occasion` must be the same number on every rank, and should differ from value to value.
class Exchange {
 public:
  /// There must be at least as many rows as ranks.
  Exchange(Ranks& ranks, std::int64_t rows);

  std::int64_t rows() const { return rows_; }
  /// What this rank has of a value of that shape.
  Dims own_shape(Dims whole, Holding held) const;

  /// A view.
  Value own_rows(Value whole, Holding wanted) const;
  /// The same along the first axis, but cut by the host, so that only those rows go to a device.
  Value own_rows_of_feed(Value feed) const;

  /// The whole value, of that `shape`, from what each rank has of it.
  Value whole(Value own, Holding held, const Shape& shape, std::int64_t occasion) const;

 private:
  Value joined_from_all(Value own, const Shape& shape, std::int64_t pieces,
                        std::int64_t occasion) const;

  Ranks& ranks_;
  std::int64_t rows_;
  std::int64_t first_;  ///< Of this rank's rows.
  std::int64_t count_;
};

}  // namespace tsrun

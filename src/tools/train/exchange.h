#pragma once

#include "ir/builder.h"
#include "tools/ranks/ranks.h"
#include "tools/train/holding.h"

namespace tsrun {

/// What the ranks have exchanged in a run that this one may have to start again, as when its GPU
/// fails. The others do not go back, so it must not ask them twice.
class ExchangeLog {
 public:
  void begin_run(bool may_start_again);
  void start_again() { replayed_ = 0; }
  /// Calls `meet`, unless this run has been here before.
  Tensor exchange(const std::function<Tensor()>& meet);

 private:
  bool is_recording_ = false;
  std::vector<Tensor> results_;
  std::size_t replayed_ = 0;
};

/// Emits what turns one Holding of a value into another. The ranks have consecutive rows of a
/// batch, and as nearly equal numbers of them as can be.
///
/// An `occasion` must be the same number on every rank, and should differ from value to value.
class Exchange {
 public:
  /// There must be at least as many rows as ranks.
  Exchange(Ranks& ranks, ExchangeLog& log, std::int64_t rows);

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
  ExchangeLog& log_;
  std::int64_t rows_;
  std::int64_t first_;  ///< Of this rank's rows.
  std::int64_t count_;
};

}  // namespace tsrun

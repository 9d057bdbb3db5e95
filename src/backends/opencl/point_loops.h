#pragma once

#include "backends/opencl/kernel_source.h"

// A work-item takes several points, and loads them all before it computes any. Memory reaches its
// full speed only with that many loads in flight. Where the layouts allow, the points come in runs
// of four neighbours, which are loaded and stored as vectors.

namespace tsrun::opencl {

/// Which points each work-item takes.
struct Share {
  Dim groups;
  Dim runs;  ///< For each item. If that is open, it cannot keep its points in registers.
  /// Statements that give the coordinates where its run `u` starts, and say whether that
  /// `is_inside`. If not, they are those of another run.
  std::string place;
  std::int64_t width = 1;  ///< The points in a run.
  std::int64_t lanes = 1;  ///< How many items share a row.
  std::string core;        ///< In an epilogue: a statement that names that of the run's point `w`.

  Dim points() const { return runs * width; }
};

/// Statements that compute and store an item's points.
std::string point_loops(const Region& region, const Share& share, Needs& needs);

/// Whether no cache is likely to hold what a term loads.
bool is_streamed(const Region& region, const Term& term);

/// That it keeps the device busy for a while.
Condition is_large(const Region& region, const KernelWriter& writer);

/// 4 if the points can come in vectors, and `unit` is a whole number of those. Else 1.
std::int64_t run_width(const Region& region, KernelWriter& writer, Dim unit = 0);

/// Names an index, which is at most `last`. Without that it is the wanted one.
std::string clamped(std::string_view name, const std::string& wanted, const std::string& last);

/// For an index that goes up to the next multiple of `unit`, but must stay below `count`.
std::string last_of(Dim count, std::int64_t unit, KernelWriter& writer);

}  // namespace tsrun::opencl

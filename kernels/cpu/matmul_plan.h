#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "kernels/cpu/kernel_set.h"
#include "kernels/cpu/matmul.h"

namespace tsrun::cpu {

/// A length cut into nearly equal parts, at multiples of `unit`.
struct Cut {
  std::int64_t length;
  std::int64_t unit;
  std::int64_t parts = 1;

  std::int64_t units() const { return divide_up(length, unit); }
  std::int64_t longest() const { return std::min(divide_up(units(), parts) * unit, length); }

  Range part(std::int64_t index) const {
    if (parts == 1) return {0, length};
    const std::int64_t each = units() / parts;
    const std::int64_t longer_parts = units() % parts;
    const std::int64_t first = (index * each + std::min(index, longer_parts)) * unit;
    return {first, std::min((index < longer_parts ? each + 1 : each) * unit, length - first)};
  }
};

/// A matrix product in its simplest form. Strides count elements.
struct MatMulLayout {
  struct BatchAxis {
    std::int64_t size;
    std::int64_t left_stride;
    std::int64_t right_stride;
  };

  /// An operand's strides along k, and along m or n.
  struct Strides {
    std::int64_t depth;
    std::int64_t outer;
  };

  std::vector<BatchAxis> batch;  ///< Innermost first.
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  Strides left;
  Strides right;
  /// A one-column result is made as one row, with the operands exchanged: the memory is the same.
  bool is_exchanged = false;
  bool has_windows = false;
  bool has_window_columns = false;

  std::int64_t matrices() const;
};

/// Drops batch axes of size 1, and turns those that share a right matrix into more rows.
MatMulLayout simplest_layout(const MatMulShape& shape);

/// How the kernels read the right operand.
enum class RightAccess : std::uint8_t {
  Rows,     ///< In place: its rows are contiguous.
  Columns,  ///< In place: its columns are contiguous, and there is one left row.
  Packed,   ///< Each task copies a block at a time into panels.
  Kept,     ///< From panels that were packed before.
};

/// How a product is cut into tasks: one for each combination of the parts of three cuts.
struct MatMulPlan {
  RightAccess right_access;
  bool packs_left;
  std::int64_t block_depth;  ///< How many products make one chain of multiply-adds.
  std::int64_t band_rows;    ///< How many rows are packed, and reported as done, together.
  Cut matrices;
  Cut rows;
  Cut columns;
  bool is_shared = false;  ///< Whether there is enough work to wake other threads for.

  std::int64_t tasks() const { return matrices.parts * rows.parts * columns.parts; }
};

/// Nearly equal blocks, so that none is too short to repay its pass over the result. This fixes
/// the order of summation, and so may depend on nothing but k.
std::int64_t block_depth_for(std::int64_t k);

/// Aims at a few tasks for each thread, the same number for all, and no more than it is `worth`.
void cut_for_threads(MatMulPlan& plan, double worth, std::int64_t threads, int tasks_each = 4);

MatMulPlan plan_matmul(const MatMulLayout& layout, const MultiplyKernels& kernels,
                       std::int64_t element_bytes, bool is_right_kept, ThreadPool& pool);

}  // namespace tsrun::cpu

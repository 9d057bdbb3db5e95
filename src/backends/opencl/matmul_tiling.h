#pragma once

#include "backends/opencl/limits.h"
#include "backends/opencl/region_source.h"

namespace tsrun::opencl {

/// How the work-groups of kernels/opencl/matmul.cl share a product.
struct MatMulTiling {
  std::int64_t m;  ///< Of a tile.
  std::int64_t n;
  std::int64_t depth;
  /// The grid of a group's items or, on tensor cores, of its warps.
  std::int64_t grid_m;
  std::int64_t grid_n;
  bool uses_tensor_cores = false;
  std::int64_t stages = 2;  ///< How many slabs of each operand local memory holds.

  /// How an operand lies in local memory.
  struct Slab {
    std::int64_t x_step;
    std::int64_t k_step;
    std::int64_t size;
  };

  std::int64_t items() const { return grid_m * grid_n * (uses_tensor_cores ? 32 : 1); }
  Dim groups(const MatMulKernel& kernel) const {
    return element_count(kernel.batch) * divide_up(kernel.m, m) * divide_up(kernel.n, n);
  }
  /// For the side `m` or `n`. The padding spreads its accesses over the banks.
  Slab slab(std::int64_t side, bool is_along_k) const;
  /// The rows of results that pass through local memory together, and the stride between them.
  std::int64_t pass_rows() const { return std::min(m, grid_m * (uses_tensor_cores ? 32 : 4)); }
  std::int64_t handed_row() const { return n + 8; }
  /// In elements, whichever way the operands lie.
  std::int64_t room() const;

  bool operator==(const MatMulTiling&) const = default;
};

/// The one that should be fastest, of those that fit the device. With open sizes there are two to
/// choose from: the best for a small product and for a large one.
MatMulTiling choose_tiling(const MatMulKernel& kernel, const Limits& limits, Arguments& arguments);

}  // namespace tsrun::opencl

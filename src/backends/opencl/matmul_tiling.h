#pragma once

#include "backends/opencl/limits.h"
#include "backends/opencl/matmul_operand.h"

namespace tsrun::opencl {

/// How the work-groups of kernels/opencl/matmul.cl share a product.
struct MatMulTiling {
  /// See kernels/opencl/multiply_*.cl.
  enum class Arithmetic : std::uint8_t { Plain, Tf32, Halves, Tf32InGroups, HalvesInGroups };

  std::int64_t m;  ///< Of a tile.
  std::int64_t n;
  std::int64_t depth;
  /// The grid of a group's items or, on tensor cores, of its warps.
  std::int64_t grid_m;
  std::int64_t grid_n;
  Arithmetic arithmetic = Arithmetic::Plain;
  std::int64_t stages = 2;  ///< How many slabs of each operand local memory holds.
  std::int64_t lag = 0;     ///< How many of those the warpgroups may still be reading.

  bool uses_tensor_cores() const { return arithmetic != Arithmetic::Plain; }
  bool uses_warpgroups() const { return arithmetic >= Arithmetic::Tf32InGroups; }
  bool keeps_halves() const {
    return arithmetic == Arithmetic::Halves || arithmetic == Arithmetic::HalvesInGroups;
  }
  Ptx ptx() const {
    return uses_warpgroups() ? Ptx::Hopper : uses_tensor_cores() ? Ptx::Ampere : Ptx::None;
  }
  std::int64_t items() const { return grid_m * grid_n * (uses_tensor_cores() ? 32 : 1); }
  Dim groups(const MatMulKernel& kernel) const {
    return element_count(kernel.batch) * divide_up(kernel.m, m) * divide_up(kernel.n, n);
  }
  /// For the side `m` or `n`. The padding spreads its accesses over the banks.
  Slab slab(std::int64_t side, bool is_along_k) const;
  /// The rows of results that pass through local memory together, and the stride between them.
  std::int64_t pass_rows() const {
    return std::min(m, grid_m * (uses_warpgroups() ? 16 : uses_tensor_cores() ? 32 : 4));
  }
  std::int64_t handed_row() const { return n + 8; }
  /// In sums, whichever way the operands lie.
  std::int64_t room() const;

  /// On Hopper: how many its local memory and its registers can hold at once.
  std::int64_t groups_per_unit() const;

  bool operator==(const MatMulTiling&) const = default;
};

/// The cores round their sums towards zero, which only a result of 16 bits hides.
bool multiplies_halves(const MatMulKernel& kernel);

/// The dtype that the operands have in local memory.
DType slab_dtype(const MatMulKernel& kernel, const MatMulTiling& tiling);

/// The one that should be fastest, of those that fit the device. With open sizes there are two to
/// choose from: the best for a small product and for a large one.
MatMulTiling choose_tiling(const MatMulKernel& kernel, const Limits& limits, Arguments& arguments);

}  // namespace tsrun::opencl

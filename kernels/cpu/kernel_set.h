#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/cpu/float_loops.h"
#include "kernels/cpu/forest_task.h"
#include "kernels/cpu/loops.h"
#include "kernels/cpu/panels.h"

// The seam between portable code and simd/, which is compiled once for each instruction set.

namespace tsrun::cpu {

/// The product of two blocks: [rows, depth] times [depth, columns]. Strides count elements.
struct BlockProduct {
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;

  const void* left;
  std::int64_t left_row_stride;
  std::int64_t left_depth_stride;

  const void* right;
  std::int64_t right_depth_stride;
  std::int64_t right_group_stride;  ///< From one group of columns to the next: see the kernels.

  void* result;
  std::int64_t result_row_stride;
  bool adds;  ///< To what `result` holds, in place of overwriting it.

  /// Optional, for a right operand of one packed panel: the next one, to be fetched meanwhile.
  const void* upcoming;
};

/// Both kernels sum in chains of multiply-adds, each from zero and in order of depth.
struct MultiplyKernels {
  std::int64_t strip_rows;     ///< How many rows share one pass over the right operand.
  std::int64_t panel_columns;  ///< How many columns share one pass over the left operand.
  std::int64_t cache_bytes;    ///< How large a right block stays in the second-level cache.

  /// The right operand comes in groups of `panel_columns` columns that are adjacent in memory.
  /// The whole depth is one chain.
  void (*by_panels)(const BlockProduct& product);
  /// There is one row, and each right column is a group that is contiguous along the depth.
  /// Chains of `chain_depth` are added in order, and their sum overwrites the result.
  void (*by_columns)(const BlockProduct& product, std::int64_t chain_depth);
};

/// All that is compiled for one instruction set.
struct KernelSet {
  decltype(&cpu::find_map_loop) find_map_loop;
  decltype(&cpu::find_reduce_loops) find_reduce_loops;
  decltype(&cpu::copy_box) copy_box;
  const MultiplyKernels* (*find_multiply_kernels)(DType dtype);
  DecodeKernels decode_kernels;
  FloatLoops float_loops;
  ForestLoops forest_loops;
};

/// Those of current_isa().
const KernelSet& current_kernels();

/// Those of current_dot_isa().
const DotKernels& current_dot_kernels();

namespace baseline {
extern const KernelSet kernel_set;
extern const DotKernels dot_kernels;
}  // namespace baseline
namespace avx2 {
extern const KernelSet kernel_set;
extern const DotKernels dot_kernels;
}  // namespace avx2
namespace avx512 {
extern const KernelSet kernel_set;
extern const DotKernels dot_kernels;
}  // namespace avx512
namespace avx_vnni {
extern const DotKernels dot_kernels;
}
namespace avx512_vnni {
extern const DotKernels dot_kernels;
}
namespace amx {
extern const DotKernels dot_kernels;
}
namespace dotprod {
extern const DotKernels dot_kernels;
}

}  // namespace tsrun::cpu

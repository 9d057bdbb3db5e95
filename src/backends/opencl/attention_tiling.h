#pragma once

#include "backends/opencl/kernel_source.h"

namespace tsrun::opencl {

/// How the work-groups of kernels/opencl/attention*.cl share an attention.
struct AttentionTiling {
  DType dtype;  ///< Of the slabs. A 16-bit float is for the tensor cores.
  std::int64_t queries;
  std::int64_t keys;
  std::int64_t rows;  ///< Of the grid of items.
  std::int64_t lanes;
  std::int64_t depth;  ///< Padded, as is the next.
  std::int64_t value_depth;
  Ptx ptx = Ptx::None;
  std::int64_t items() const { return rows * lanes; }
};

/// With few queries, each has a group to itself. `can_send` says that the operands have the
/// result's dtype, and aligned runs of eight.
AttentionTiling choose_tiling(const AttentionKernel& kernel, const Limits& limits,
                              bool has_few_queries, bool can_send);

}  // namespace tsrun::opencl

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

/// `can_send` says that the operands have the result's dtype, and aligned runs of eight.
AttentionTiling choose_tiling(const AttentionKernel& kernel, const Limits& limits, bool can_send);

/// The same for lone_attention.cl, in which each query has a group to itself.
struct LoneTiling {
  std::int64_t items;
  std::int64_t lanes;     ///< The items that share a key,
  std::int64_t own;       ///< and how much of its depth each has.
  std::int64_t together;  ///< The keys that they take at once.

  std::int64_t keys() const { return items / lanes * together; }
  std::int64_t local_bytes() const { return 4 * (items * (together + own) + items / lanes); }
};

LoneTiling choose_lone_tiling(const AttentionKernel& kernel, KernelWriter& writer);

}  // namespace tsrun::opencl

#pragma once

#include "kernels/cpu/strided.h"
#include "schedule/binding.h"

// The CPU prepares a kernel anew for each size, which takes microseconds. So here all sizes are
// numbers.

namespace tsrun::cpu {

using Layout = BasicLayout<std::int64_t>;
using Space = BasicSpace<std::int64_t>;
using Region = BasicRegion<std::int64_t>;
using MapKernel = BasicMapKernel<std::int64_t>;
using ReduceKernel = BasicReduceKernel<std::int64_t>;
using MatMulKernel = BasicMatMulKernel<std::int64_t>;
using AttentionKernel = BasicAttentionKernel<std::int64_t>;
using Operand = BasicOperand<std::int64_t>;
using WindowKernel = BasicWindowKernel<std::int64_t>;
using GatherKernel = BasicGatherKernel<std::int64_t>;
using ScatterKernel = BasicScatterKernel<std::int64_t>;
using FoldKernel = BasicFoldKernel<std::int64_t>;
using AccumulateKernel = BasicAccumulateKernel<std::int64_t>;
using SortKernel = BasicSortKernel<std::int64_t>;
using TreesKernel = BasicTreesKernel<std::int64_t>;

inline Strided strided(const Operand& operand) {
  return {operand.dtype, operand.layout.offset, operand.layout.strides};
}

inline std::optional<Strided> strided(const std::optional<Operand>& operand) {
  return operand ? std::optional(strided(*operand)) : std::nullopt;
}

}  // namespace tsrun::cpu

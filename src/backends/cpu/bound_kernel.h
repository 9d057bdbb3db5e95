#pragma once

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
using WindowKernel = BasicWindowKernel<std::int64_t>;
using GatherKernel = BasicGatherKernel<std::int64_t>;
using ScatterKernel = BasicScatterKernel<std::int64_t>;
using FoldKernel = BasicFoldKernel<std::int64_t>;
using AccumulateKernel = BasicAccumulateKernel<std::int64_t>;
using SortKernel = BasicSortKernel<std::int64_t>;

}  // namespace tsrun::cpu

#pragma once

#include "backends/cpu/bound_kernel.h"
#include "backends/device.h"
#include "kernels/cpu/thread_pool.h"

namespace tsrun::cpu {

std::unique_ptr<Launch> prepare(const MapKernel& kernel, ThreadPool& pool);
std::unique_ptr<Launch> prepare(const ReduceKernel& kernel, ThreadPool& pool);
std::unique_ptr<Launch> prepare(const MatMulKernel& kernel, ThreadPool& pool);
std::unique_ptr<Launch> prepare(const AttentionKernel& kernel, ThreadPool& pool);
std::unique_ptr<Launch> prepare(const WindowKernel& kernel, ThreadPool& pool);
std::unique_ptr<Launch> prepare(const GatherKernel& kernel, ThreadPool& pool);
std::unique_ptr<Launch> prepare(const ScatterKernel& kernel, ThreadPool& pool);
std::unique_ptr<Launch> prepare(const FoldKernel& kernel, ThreadPool& pool);
std::unique_ptr<Launch> prepare(const AccumulateKernel& kernel, ThreadPool& pool);
std::unique_ptr<Launch> prepare(const SortKernel& kernel, ThreadPool& pool);
std::unique_ptr<Launch> prepare(const TreesKernel& kernel, ThreadPool& pool);

}  // namespace tsrun::cpu

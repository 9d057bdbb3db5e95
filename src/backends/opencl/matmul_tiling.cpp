#include "backends/opencl/matmul_tiling.h"

#include "backends/opencl/matmul_operand.h"

namespace tsrun::opencl {
namespace {

struct Candidate {
  MatMulTiling tiling;
  double speed;  ///< On a full device, relative to the others.
};

/// For a short sum, splitting would round worse than the plain kernel. For a small product it saves
/// nothing.
bool suits_tensor_cores(const MatMulKernel& kernel, const Limits& limits) {
  const double products = static_cast<double>(element_count(kernel.batch) * kernel.m * kernel.n) *
                          static_cast<double>(kernel.k);
  return limits.tensor_cores != TensorCores::Off && kernel.epilogue.dtype() == DType::Float32 &&
         kernel.k >= 32 && products >= 0x1p24;
}

/// The speeds were measured on an NVIDIA H200.
std::vector<Candidate> candidates_for(const MatMulKernel& kernel, const Limits& limits) {
  std::vector<Candidate> all = {{{64, 64, 16, 16, 16}, 0.68},  {{128, 32, 16, 16, 16}, 0.55},
                                {{128, 16, 16, 16, 16}, 0.35}, {{32, 32, 16, 16, 16}, 0.35},
                                {{16, 16, 16, 16, 16}, 0.15},  {{32, 32, 16, 8, 8}, 0.1}};
  if (kernel.epilogue.dtype() != DType::Float32) return all;
  all.insert(all.end(), {{{128, 64, 16, 16, 8}, 0.86}, {{64, 64, 16, 8, 16}, 0.84}});
  // The largest tiles leave no registers for finding operands that are hard to find.
  const bool is_simple = !kernel.windows && MatMulOperand(kernel, true).widest_run() == 4 &&
                         MatMulOperand(kernel, false).widest_run() == 4;
  if (is_simple) all.push_back({{128, 128, 16, 8, 16}, 1});
  if (!suits_tensor_cores(kernel, limits)) return all;
  all.insert(all.end(), {{{128, 128, 16, 2, 2, true, 2}, is_simple ? 1.4 : 1.25},
                         {{128, 64, 16, 2, 2, true, 3}, 1.3},
                         {{64, 64, 16, 2, 2, true, 4}, 1.2},
                         {{128, 32, 16, 4, 1, true, 3}, 1.1},
                         {{64, 32, 32, 2, 2, true, 3}, 0.95},
                         {{32, 32, 32, 2, 2, true, 4}, 0.8}});
  return all;
}

}  // namespace

MatMulTiling::Slab MatMulTiling::slab(std::int64_t side, bool is_along_k) const {
  if (uses_tensor_cores && is_along_k) return {depth + 4, 1, side * (depth + 4)};
  const std::int64_t line = side + (uses_tensor_cores ? 8 : 4);
  return {1, line, depth * line};
}

std::int64_t MatMulTiling::room() const {
  const auto most = [&](std::int64_t side) {
    return std::max(slab(side, true).size, slab(side, false).size);
  };
  return std::max(stages * (most(m) + most(n)), pass_rows() * handed_row());
}

MatMulTiling choose_tiling(const MatMulKernel& kernel, const Limits& limits) {
  std::vector<Candidate> candidates = candidates_for(kernel, limits);
  const auto element_bytes = static_cast<std::int64_t>(size_of(kernel.epilogue.dtype()));
  std::erase_if(candidates, [&](const Candidate& candidate) {
    const MatMulTiling& tiling = candidate.tiling;
    return tiling.items() > limits.work_group_size ||
           tiling.room() * element_bytes > limits.local_bytes;
  });
  // The busiest compute unit sets the time. With few items it also waits for memory.
  const auto time = [&](const Candidate& candidate) {
    const MatMulTiling& tiling = candidate.tiling;
    const auto groups = static_cast<double>(divide_up(tiling.groups(kernel), limits.compute_units));
    const double waiting = 128.0 / static_cast<double>(tiling.items());
    return (groups + waiting / 2) * static_cast<double>(tiling.m * tiling.n) / candidate.speed;
  };
  if (candidates.empty()) return {4, 4, 4, 1, 1};
  return std::ranges::min(candidates, {}, time).tiling;
}

}  // namespace tsrun::opencl

#include "backends/opencl/matmul_tiling.h"

#include <cmath>

#include "backends/opencl/matmul_operand.h"

namespace tsrun::opencl {
namespace {

using enum MatMulTiling::Arithmetic;

struct Candidate {
  MatMulTiling tiling;
  double speed;     ///< On a full device, relative to the others.
  double ramp = 0;  ///< To begin and end a tile takes as long as so many steps of k.
};

struct ProductSizes {
  double batch;
  double m;
  double n;
  double k;
};

/// For a shorter sum, splitting would round worse than the plain kernel.
constexpr double shortest_split_sum = 32;

/// For a small product they save nothing.
bool suits_tensor_cores(const ProductSizes& sizes) {
  return sizes.k >= shortest_split_sum && sizes.batch * sizes.m * sizes.n * sizes.k >= 0x1p24;
}

std::vector<Candidate> candidates_for_halves(const MatMulKernel& kernel, bool has_warpgroups) {
  const bool is_sent = is_half(kernel.right.dtype) && MatMulOperand(kernel, true).has_runs_of(8) &&
                       MatMulOperand(kernel, false).has_runs_of(8);
  if (!is_sent) return {{{64, 64, 32, 2, 2, Halves}, 3}, {{32, 32, 32, 2, 2, Halves}, 1.5}};
  if (has_warpgroups) {
    return {{{128, 256, 64, 8, 1, HalvesInGroups, 4, 1}, 17.8, 540},
            {{128, 192, 64, 8, 1, HalvesInGroups, 4, 1}, 14.6, 370},
            {{128, 128, 64, 8, 1, HalvesInGroups, 3}, 13.5, 300},
            {{64, 128, 64, 4, 1, HalvesInGroups, 3}, 11.6, 245},
            {{128, 64, 64, 8, 1, HalvesInGroups, 3}, 10.4, 220},
            {{64, 64, 64, 4, 1, HalvesInGroups, 4, 1}, 9.1, 155}};
  }
  // These speeds are estimates, from how often each tile reads its operands.
  return {{{128, 128, 32, 2, 2, Halves}, 8},
          {{128, 64, 32, 2, 2, Halves}, 6.5},
          {{64, 64, 32, 2, 2, Halves, 4}, 5},
          {{32, 32, 64, 2, 2, Halves, 4}, 2.5}};
}

/// The speeds were measured on an NVIDIA H200.
std::vector<Candidate> candidates_for(const MatMulKernel& kernel, const Limits& limits) {
  const bool has_tensor_cores = limits.tensor_cores != TensorCores::Off;
  std::vector<Candidate> all = {{{64, 64, 16, 16, 16}, 0.68},  {{128, 32, 16, 16, 16}, 0.55},
                                {{128, 16, 16, 16, 16}, 0.35}, {{32, 32, 16, 16, 16}, 0.35},
                                {{16, 16, 16, 16, 16}, 0.15},  {{32, 32, 16, 8, 8}, 0.1}};
  if (has_tensor_cores && kernel.encoding && kernel.sum_dtype() == DType::Int32)
    all.insert(all.end(), {{{64, 64, 64, 2, 2, Halves}, 2}, {{32, 32, 64, 2, 2, Halves}, 1}});
  if (kernel.sum_dtype() != DType::Float32) return all;
  if (has_tensor_cores && multiplies_halves(kernel)) {
    std::ranges::copy(candidates_for_halves(kernel, limits.has_warpgroups),
                      std::back_inserter(all));
    return all;
  }
  all.insert(all.end(), {{{128, 64, 16, 16, 8}, 0.86}, {{64, 64, 16, 8, 16}, 0.84}});
  // The largest tiles leave no registers for finding operands that are hard to find.
  const bool is_simple = !kernel.windows && !kernel.encoding &&
                         MatMulOperand(kernel, true).has_runs_of(4) &&
                         MatMulOperand(kernel, false).has_runs_of(4);
  if (is_simple) all.push_back({{128, 128, 16, 8, 16}, 1});
  if (!has_tensor_cores) return all;
  if (limits.has_warpgroups && limits.tensor_cores == TensorCores::Split) {
    all.insert(all.end(), {{{128, 128, 32, 8, 1, Tf32InGroups}, 2.2, 64},
                           {{128, 64, 32, 8, 1, Tf32InGroups}, 1.7, 32},
                           {{64, 64, 32, 4, 1, Tf32InGroups}, 1.55, 32}});
  } else {
    all.insert(all.end(), {{{128, 128, 16, 2, 2, Tf32, 2}, is_simple ? 1.4 : 1.25},
                           {{128, 64, 16, 2, 2, Tf32, 3}, 1.3},
                           {{64, 64, 16, 2, 2, Tf32, 4}, 1.2}});
  }
  all.insert(all.end(), {{{128, 32, 16, 4, 1, Tf32, 3}, 1.1},
                         {{64, 32, 32, 2, 2, Tf32, 3}, 0.95},
                         {{32, 32, 32, 2, 2, Tf32, 4}, 0.8}});
  return all;
}

/// The busiest compute unit sets the time. With few items it also waits for memory.
double time_of(const Candidate& candidate, const ProductSizes& sizes, std::int64_t compute_units) {
  const auto m = static_cast<double>(candidate.tiling.m);
  const auto n = static_cast<double>(candidate.tiling.n);
  const double groups = sizes.batch * std::ceil(sizes.m / m) * std::ceil(sizes.n / n);
  const double waiting = 128.0 / static_cast<double>(candidate.tiling.items());
  return (std::ceil(groups / static_cast<double>(compute_units)) + waiting / 2) * m * n *
         (sizes.k + candidate.ramp) / candidate.speed;
}

/// The fastest, if the sizes that are open were those of `open`.
Candidate fastest(const MatMulKernel& kernel, const Limits& limits, const ProductSizes& open) {
  const auto either = [](Dim size, double instead) {
    return size.is_fixed() ? static_cast<double>(size.fixed()) : instead;
  };
  ProductSizes sizes{1, either(kernel.m, open.m), either(kernel.n, open.n),
                     either(kernel.k, open.k)};
  for (const Dim size : kernel.batch) sizes.batch *= either(size, open.batch);
  std::vector<Candidate> candidates =
      candidates_for(kernel, suits_tensor_cores(sizes) ? limits : limits.with(TensorCores::Off));
  const auto element_bytes = static_cast<std::int64_t>(size_of(kernel.sum_dtype()));
  std::erase_if(candidates, [&](const Candidate& candidate) {
    const MatMulTiling& tiling = candidate.tiling;
    return tiling.items() > limits.work_group_size ||
           (tiling.ptx() != Ptx::Hopper && tiling.room() * element_bytes > limits.local_bytes);
  });
  // A short sum needs fewer stages, which leaves room for more groups.
  for (Candidate& candidate : candidates) {
    MatMulTiling& tiling = candidate.tiling;
    if (tiling.arithmetic == HalvesInGroups && kernel.k.is_fixed())
      tiling.stages = std::min(tiling.stages, divide_up(kernel.k.fixed(), tiling.depth));
  }
  if (candidates.empty()) return {{4, 4, 4, 1, 1}, 1};
  return std::ranges::min(candidates, {}, [&](const Candidate& candidate) {
    return time_of(candidate, sizes, limits.compute_units);
  });
}

}  // namespace

bool multiplies_halves(const MatMulKernel& kernel) {
  return is_half(kernel.left.dtype) &&
         (kernel.right.dtype == kernel.left.dtype || !is_half(kernel.right.dtype)) &&
         std::ranges::any_of(kernel.epilogue.terms, [](const Term& term) {
           return term.kind == Term::Kind::Apply && is_half(term.dtype);
         });
}

Slab MatMulTiling::slab(std::int64_t side, bool is_along_k) const {
  if (arithmetic == Tf32InGroups) return swizzled_slab(side, 2 * depth);  // For both parts.
  if (arithmetic == HalvesInGroups) return swizzled_slab(side, depth);
  if (arithmetic == Halves) return slab_of_halves(side, depth, is_along_k);
  if (arithmetic == Tf32 && is_along_k) return {depth + 4, 1, side * (depth + 4)};
  const std::int64_t line = side + (arithmetic == Tf32 ? 8 : 4);
  return {1, line, depth * line};
}

std::int64_t MatMulTiling::room() const {
  const auto most = [&](std::int64_t side) {
    return std::max(slab(side, true).size, slab(side, false).size);
  };
  return std::max(stages * (most(m) + most(n)) / (keeps_halves() ? 2 : 1),
                  pass_rows() * handed_row());
}

std::int64_t MatMulTiling::groups_per_unit() const {
  constexpr std::int64_t local_bytes = 228 << 10;
  constexpr std::int64_t registers = 64 << 10;
  const std::int64_t sums = m * n / items();
  const std::int64_t for_each_item = keeps_halves() ? sums + 48 : 2 * sums + 64;
  return std::max<std::int64_t>(
      std::min(local_bytes / (4 * room() + 1024), registers / (for_each_item * items())), 1);
}

DType slab_dtype(const MatMulKernel& kernel, const MatMulTiling& tiling) {
  if (!tiling.keeps_halves()) return kernel.sum_dtype();
  return is_half(kernel.left.dtype) ? kernel.left.dtype : DType::Float16;
}

MatMulTiling choose_tiling(const MatMulKernel& kernel, const Limits& limits, Arguments& arguments) {
  // The small one has too short a sum for tensor cores, so it serves any open k.
  const Candidate small = fastest(kernel, limits, {1, 128, 128, 1});
  const Candidate large = fastest(kernel, limits, {4096, 65536, 65536, 4096});
  if (small.tiling == large.tiling) return small.tiling;
  const bool is_large = arguments.decide(
      [small, large, units = limits.compute_units,
       open = Dims{element_count(kernel.batch), kernel.m, kernel.n, kernel.k}](const Bindings& at) {
        const auto number = [&](std::size_t i) { return static_cast<double>(at(open[i])); };
        const ProductSizes sizes{number(0), number(1), number(2), number(3)};
        return (!large.tiling.uses_tensor_cores() || suits_tensor_cores(sizes)) &&
               time_of(large, sizes, units) < time_of(small, sizes, units);
      });
  return (is_large ? large : small).tiling;
}

}  // namespace tsrun::opencl

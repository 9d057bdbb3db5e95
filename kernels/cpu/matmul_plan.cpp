#include "kernels/cpu/matmul_plan.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace tsrun::cpu {
namespace {

/// Operands this small stay in the first-level cache as they are, so packing gains nothing.
constexpr std::int64_t small_bytes = 32 << 10;

RightAccess access_to_right(const MatMulLayout& layout, const MultiplyKernels& kernels,
                            std::int64_t element_bytes) {
  if (layout.right.outer == 1) {
    const bool is_small = layout.k * std::abs(layout.right.depth) * element_bytes <= small_bytes;
    if (is_small || layout.m <= kernels.strip_rows) return RightAccess::Rows;
  }
  return layout.m == 1 && layout.right.depth == 1 ? RightAccess::Columns : RightAccess::Packed;
}

bool should_pack_left(const MatMulLayout& layout, std::int64_t element_bytes) {
  if (layout.has_windows) return true;
  const std::int64_t step = std::abs(layout.left.depth);
  return layout.m > 1 && step > 1 && layout.k * step * element_bytes > small_bytes;
}

/// Each band has a fixed cost, so a thin product takes as many rows as the first-level cache holds.
std::int64_t band_rows_for(const MatMulLayout& layout, std::int64_t element_bytes) {
  constexpr std::int64_t fewest = 48;
  // A band of transposed windows takes a pass over the images.
  if (layout.has_window_columns) return 3 * fewest;
  return fewest * std::clamp<std::int64_t>(
                      small_bytes / (fewest * (layout.k + layout.n) * element_bytes), 1, 4);
}

/// Cuts the columns so that a right block stays in the second-level cache, and the rows so that a
/// task's results stay in the third between one block of depth and the next.
void cut_for_caches(MatMulPlan& plan, const MultiplyKernels& kernels, std::int64_t element_bytes) {
  constexpr std::int64_t most_columns = 1024;
  constexpr std::int64_t most_rows = 1536;
  const std::int64_t columns =
      std::min(kernels.cache_bytes / (plan.block_depth * element_bytes), most_columns);
  plan.columns.parts = divide_up(plan.columns.units(), columns / plan.columns.unit);
  plan.rows.parts = divide_up(plan.rows.length, most_rows);
}

/// How many tasks of about ten microseconds the product would make. A thin matrix costs as much as
/// a thicker one, since it waits for memory or leaves lanes empty.
double tasks_worth_sharing(const MatMulLayout& layout, std::int64_t element_bytes) {
  constexpr double bytes_per_task = 2 << 20;
  const auto at_least = [](std::int64_t size, std::int64_t least) {
    return static_cast<double>(std::max(size, least));
  };
  return at_least(layout.matrices(), 1) * at_least(layout.m, 6) * at_least(layout.n, 16) *
         at_least(layout.k, 16) * static_cast<double>(element_bytes) / bytes_per_task;
}

/// The cut that loses least by having one more part, or null if none can.
Cut* next_to_cut(MatMulPlan& plan) {
  if (plan.matrices.parts < plan.matrices.length) return &plan.matrices;
  const bool can_cut_rows = plan.rows.parts < plan.rows.units();
  const bool can_cut_columns = plan.columns.parts < plan.columns.units();
  if (!can_cut_rows) return can_cut_columns ? &plan.columns : nullptr;
  // Each part of the rows packs the right operand anew, so tall tasks are better.
  const std::int64_t tallness = plan.right_access == RightAccess::Packed ? 6 : 1;
  const bool is_wide = plan.columns.longest() * tallness > plan.rows.longest();
  return can_cut_columns && is_wide ? &plan.columns : &plan.rows;
}

}  // namespace

std::int64_t block_depth_for(std::int64_t k) {
  constexpr std::int64_t deepest = 384;
  constexpr std::int64_t multiple = 16;
  return std::min(k, divide_up(k, divide_up(k, deepest) * multiple) * multiple);
}

std::int64_t MatMulLayout::matrices() const {
  std::int64_t count = 1;
  for (const BatchAxis& axis : batch) count *= axis.size;
  return count;
}

MatMulLayout simplest_layout(const MatMulShape& shape) {
  const std::size_t rank = shape.batch.size();
  MatMulLayout layout = {
      .m = shape.m,
      .n = shape.n,
      .k = shape.k,
      .left = {.depth = shape.left_strides[rank + 1], .outer = shape.left_strides[rank]},
      .right = {.depth = shape.right_strides[rank], .outer = shape.right_strides[rank + 1]},
      .has_windows = shape.windows.has_value(),
      .has_window_columns = shape.windows && shape.windows->is_transposed};
  for (std::size_t i = rank; i-- > 0;) {
    const MatMulLayout::BatchAxis axis = {shape.batch[i], shape.left_strides[i],
                                          shape.right_strides[i]};
    if (axis.size == 1) continue;
    if (layout.m == 1) layout.left.outer = axis.left_stride;
    const bool continues_rows = axis.left_stride == layout.m * layout.left.outer;
    if (layout.batch.empty() && axis.right_stride == 0 && continues_rows && !layout.has_windows) {
      layout.m *= axis.size;
    } else {
      layout.batch.push_back(axis);
    }
  }
  if (layout.n == 1 && layout.m > 1) {
    layout.is_exchanged = true;
    std::swap(layout.m, layout.n);
    std::swap(layout.left, layout.right);
    for (auto& axis : layout.batch) std::swap(axis.left_stride, axis.right_stride);
  }
  if (layout.n == 1) layout.right.outer = 1;
  return layout;
}

void cut_for_threads(MatMulPlan& plan, double worth, std::int64_t threads, int tasks_each) {
  if (threads == 1) return;
  auto wanted =
      static_cast<std::int64_t>(std::min(worth, static_cast<double>(tasks_each * threads)));
  if (wanted > threads) wanted -= wanted % threads;
  const auto is_uneven = [&] {
    return plan.tasks() > threads && plan.tasks() < 8 * threads && plan.tasks() % threads != 0;
  };
  while (plan.tasks() < wanted || is_uneven()) {
    Cut* cut = next_to_cut(plan);
    if (cut == nullptr) return;
    ++cut->parts;
  }
}

MatMulPlan plan_matmul(const MatMulLayout& layout, const MultiplyKernels& kernels,
                       std::int64_t element_bytes, bool is_right_kept, ThreadPool& pool) {
  MatMulPlan plan = {.right_access = is_right_kept
                                         ? RightAccess::Kept
                                         : access_to_right(layout, kernels, element_bytes),
                     .packs_left = should_pack_left(layout, element_bytes),
                     .block_depth = block_depth_for(layout.k),
                     .band_rows = band_rows_for(layout, element_bytes),
                     .matrices = {layout.matrices(), 1},
                     .rows = {layout.m, kernels.strip_rows},
                     .columns = {layout.n, kernels.panel_columns}};
  // A single row takes several panels at a time.
  if (layout.m == 1)
    plan.columns.unit = std::max<std::int64_t>(plan.columns.unit, 256 / element_bytes);
  cut_for_caches(plan, kernels, element_bytes);
  const double worth = tasks_worth_sharing(layout, element_bytes);
  plan.is_shared = worth >= 2;
  if (plan.is_shared) cut_for_threads(plan, worth, pool.size());
  return plan;
}

}  // namespace tsrun::cpu

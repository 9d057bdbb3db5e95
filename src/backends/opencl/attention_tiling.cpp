#include "backends/opencl/attention_tiling.h"

#include <bit>

namespace tsrun::opencl {
namespace {

constexpr std::int64_t usual_items = 128;

std::int64_t padded_depth(Dim size, std::int64_t unit) {
  return divide_up(size.fixed(), unit) * unit;
}

std::optional<AttentionTiling> tensor_tiling(const AttentionKernel& kernel, const Limits& limits) {
  constexpr std::int64_t deepest = 128;  // Any more would not stay in registers.
  const std::int64_t depth = padded_depth(kernel.depth, 16);
  const std::int64_t value_depth = padded_depth(kernel.value_depth, 16);
  if (limits.tensor_cores == TensorCores::Off || !is_half(kernel.result_dtype) ||
      std::max(depth, value_depth) > deepest || limits.work_group_size < usual_items)
    return std::nullopt;
  const bool has_warpgroups = limits.has_warpgroups && depth % 64 == 0 && value_depth % 64 == 0;
  const std::int64_t keys = depth + value_depth <= deepest ? 64 : 32;
  return AttentionTiling{.dtype = kernel.result_dtype,
                         .queries = 64,
                         .keys = has_warpgroups ? 2 * keys : keys,
                         .rows = 32,
                         .lanes = 4,
                         .depth = depth,
                         .value_depth = value_depth,
                         .ptx = has_warpgroups ? Ptx::Hopper : Ptx::Ampere};
}

/// Whether the local arrays of attention.cl leave room for other groups.
bool fits_local_memory(const AttentionTiling& tiling, const Limits& limits) {
  const std::int64_t floats = tiling.queries * (tiling.depth + 4 + tiling.keys + 1 + tiling.lanes) +
                              tiling.keys * (std::max(tiling.depth, tiling.value_depth) + 4);
  return 4 * floats <= std::min<std::int64_t>(limits.local_bytes, 48 << 10);
}

/// Halves the tile until it fits into local memory, and its sums into registers.
AttentionTiling plain_tiling(const AttentionKernel& kernel, const Limits& limits) {
  constexpr std::int64_t most_sums = 64;
  const auto group = static_cast<std::int64_t>(
      std::bit_floor<std::uint64_t>(std::min(limits.work_group_size, usual_items)));
  const std::int64_t lanes = std::min<std::int64_t>(8, group);
  const std::int64_t rows = group / lanes;
  AttentionTiling tiling = {.dtype = DType::Float32,
                            .queries = 4 * rows,
                            .keys = 32,
                            .rows = rows,
                            .lanes = lanes,
                            .depth = padded_depth(kernel.depth, 4)};
  while (true) {
    tiling.value_depth = padded_depth(kernel.value_depth, std::max<std::int64_t>(tiling.lanes, 4));
    const bool fits = fits_local_memory(tiling, limits);
    const bool has_few_sums = tiling.queries * tiling.value_depth <= most_sums * tiling.items() ||
                              tiling.queries == tiling.rows;
    if (tiling.keys <= 4 || (fits && has_few_sums)) return tiling;
    (!fits && tiling.keys >= tiling.queries ? tiling.keys : tiling.queries) /= 2;
    tiling.rows = std::min(tiling.rows, tiling.queries);
    tiling.lanes = std::min(tiling.lanes, tiling.keys);
  }
}

}  // namespace

AttentionTiling choose_tiling(const AttentionKernel& kernel, const Limits& limits, bool can_send) {
  const std::optional<AttentionTiling> for_halves =
      can_send ? tensor_tiling(kernel, limits) : std::nullopt;
  return for_halves ? *for_halves : plain_tiling(kernel, limits);
}

LoneTiling choose_lone_tiling(const AttentionKernel& kernel, KernelWriter& writer) {
  constexpr std::int64_t run = 8;
  constexpr std::int64_t warp = 32;
  constexpr std::int64_t most_on_their_way = 32;
  const std::int64_t runs = divide_up(max(kernel.depth, kernel.value_depth).fixed(), run);
  const Limits& limits = writer.limits();
  std::int64_t items = writer.group_size();
  // With few keys most items would idle, which matters once the queries fill the device.
  const Dim busy = max(bit_ceil(runs) * divide_up(kernel.keys, most_on_their_way / run), warp);
  if (busy.is_fixed() && 2 * busy.fixed() <= items &&
      writer.arguments().holds(element_count(kernel.batch) * kernel.queries >=
                               4 * limits.compute_units))
    items = bit_ceil(busy).fixed();
  for (;; items /= 2) {
    const std::int64_t lanes = std::min(bit_ceil(runs).fixed(), items);
    const std::int64_t own = divide_up(runs, lanes) * run;
    const std::int64_t needed =
        kernel.keys.is_fixed() ? divide_up(kernel.keys.fixed(), items / lanes) : most_on_their_way;
    const LoneTiling tiling{items, lanes, own,
                            std::max<std::int64_t>(std::min(needed, most_on_their_way / own), 1)};
    if (items == 1 || tiling.local_bytes() <= limits.local_bytes) return tiling;
  }
}

}  // namespace tsrun::opencl

#include "backends/cpu/cpu_speed.h"

#include <cstring>

#include "core/stopwatch.h"
#include "core/tensor.h"
#include "kernels/cpu/kernel_set.h"

namespace tsrun::cpu {
namespace {

/// The innermost loop of a product, on blocks that stay in the nearest cache.
double measure_gflops(ThreadPool& pool) {
  constexpr std::int64_t depth = 96;
  // Many short tries find a moment at which nothing else wants the cores.
  constexpr int repeats = 400;
  constexpr double effort_milliseconds = 200;
  const MultiplyKernels& kernels = *current_kernels().find_multiply_kernels(DType::Float32);
  const std::int64_t rows = kernels.strip_rows;
  const std::int64_t columns = kernels.panel_columns;
  const Tensor left = Tensor::zeros({DType::Float32, {rows, depth}});
  const Tensor right = Tensor::zeros({DType::Float32, {depth, columns}});
  Tensor results({DType::Float32, {pool.size(), rows, columns}});
  const auto multiply = [&](std::int64_t task, int /*thread*/) {
    const BlockProduct product{.rows = rows,
                               .columns = columns,
                               .depth = depth,
                               .left = left.data(),
                               .left_row_stride = depth,
                               .left_depth_stride = 1,
                               .right = right.data(),
                               .right_depth_stride = columns,
                               .result = &results.elements<float>()[task * rows * columns],
                               .result_row_stride = columns};
    for (int i = 0; i < repeats; ++i) kernels.by_panels(product);
  };
  const double milliseconds = best_milliseconds(
      [&] {
        const Stopwatch watch;
        pool.run(pool.size(), multiply);
        return watch.milliseconds();
      },
      effort_milliseconds);
  return 2.0 * repeats * depth * static_cast<double>(results.count()) / milliseconds / 1e6;
}

}  // namespace

Speed measure_speed(ThreadPool& pool) {
  constexpr std::size_t most = Speed::largest_copy / 2;
  Tensor memory({DType::UInt8, {2 * most}});
  // Pages that were never written all share one page of zeros.
  std::memset(memory.data(), 1, memory.bytes());
  const auto copy_in = [&](std::int64_t parts, std::size_t bytes) {
    const std::size_t part = bytes / parts;
    const Stopwatch watch;
    pool.run(parts, [&](std::int64_t task, int /*thread*/) {
      std::byte* from = memory.data() + task * part;
      std::memcpy(from + bytes, from, part);
    });
    return watch.milliseconds();
  };
  constexpr std::size_t fewest_shared_bytes = 64 << 10;
  return {measure_gflops(pool), measure_copies(most, [&](std::size_t bytes) {
            return copy_in(bytes < fewest_shared_bytes ? 1 : pool.size(), bytes);
          })};
}

}  // namespace tsrun::cpu

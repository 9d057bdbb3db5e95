#include "backends/cpu/cpu_speed.h"

#include <cstring>

#include "core/stopwatch.h"
#include "core/tensor.h"
#include "kernels/cpu/kernel_set.h"

namespace tsrun::cpu {
namespace {

/// `multiply` does `products` multiply-adds for the thread whose number it is given.
template <class Multiply>
double best_gflops(ThreadPool& pool, std::int64_t products, const Multiply& multiply) {
  // Many short tries find a moment at which nothing else wants the cores.
  constexpr int repeats = 400;
  constexpr double effort_milliseconds = 150;
  const double milliseconds = best_milliseconds(
      [&] {
        const Stopwatch watch;
        pool.run(pool.size(), [&](std::int64_t task, int /*thread*/) {
          for (int i = 0; i < repeats; ++i) multiply(task);
        });
        return watch.milliseconds();
      },
      effort_milliseconds);
  return 2.0 * repeats * static_cast<double>(products * pool.size()) / milliseconds / 1e6;
}

/// The innermost loop of a product, on blocks that stay in the nearest cache.
double measure_gflops(ThreadPool& pool) {
  constexpr std::int64_t depth = 96;
  const MultiplyKernels& kernels = *current_kernels().find_multiply_kernels(DType::Float32);
  const std::int64_t rows = kernels.strip_rows;
  const std::int64_t columns = kernels.panel_columns;
  const Tensor left = Tensor::zeros({DType::Float32, {rows, depth}});
  const Tensor right = Tensor::zeros({DType::Float32, {depth, columns}});
  Tensor results({DType::Float32, {pool.size(), rows, columns}});
  return best_gflops(pool, rows * depth * columns, [&](std::int64_t task) {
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
    kernels.by_panels(product);
  });
}

double measure_int8_gflops(ThreadPool& pool) {
  constexpr std::int64_t depth = 384;
  const DotKernels& kernels = current_dot_kernels();
  const PanelFormat format = {kernels.codes, 8, kernels.lanes, depth, 1, 8};
  const std::int64_t rows = std::int64_t{2} * kernels.strip_rows;
  const std::int64_t columns = std::int64_t{kernels.tile_panels} * kernels.lanes;
  const Tensor left = Tensor::zeros({DType::UInt8, {rows * kernels.left_room, depth + 64}});
  const Tensor panels = Tensor::zeros({DType::UInt8, {kernels.tile_panels, format.panel_bytes()}});
  Tensor sums({DType::Int32, {pool.size(), rows, columns}});
  return best_gflops(pool, rows * depth * columns, [&](std::int64_t task) {
    kernels.multiply_integers(
        {format, panels.data(), kernels.tile_panels, left.data(), left.shape()[1], rows,
         &sums.elements<std::int32_t>()[task * rows * columns], columns},
        0);
  });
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
  return {measure_gflops(pool),
          measure_copies(most,
                         [&](std::size_t bytes) {
                           return copy_in(bytes < fewest_shared_bytes ? 1 : pool.size(), bytes);
                         }),
          measure_int8_gflops(pool)};
}

}  // namespace tsrun::cpu

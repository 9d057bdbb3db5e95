#include "kernels/cpu/integer_winograd.h"

#include <array>

#include "kernels/cpu/kernel_set.h"

namespace tsrun::cpu {
namespace {

constexpr std::int64_t tile_planes = 16;
/// Of a task's transformed tiles, which should stay in the second-level cache.
constexpr std::int64_t most_transformed_bytes = 256 << 10;

int byte_at(const MatrixView& matrix, std::int64_t row, std::int64_t column) {
  const std::byte code = matrix.data[matrix.position(row, column)];
  return matrix.dtype == DType::Int8 ? std::to_integer<std::int8_t>(code)
                                     : std::to_integer<int>(code);
}

std::array<int, 4> doubled_transform(int a, int b, int c) {
  return {2 * a, a + b + c, a - b + c, 2 * c};
}

}  // namespace

struct IntegerWinograd::Job {
  const StoredOperands& operands;
  const std::byte* packed;
  Range rows;  ///< The results that are wanted.
  const MatMul::BlockDone& done;
};

std::unique_ptr<IntegerWinograd> IntegerWinograd::prepare(const StoredShape& shape) {
  // Four times a sum must fit in int32. The transformed filter is over three times as large, which
  // only many tiles and a small filter are worth.
  constexpr std::int64_t most_channels = 512;
  constexpr std::int64_t most_filters = 256 * most_channels / 2;
  constexpr std::int64_t fewest_results = 100;
  if (!shape.windows || !shape.has_integer_sums() || current_dot_kernels().winograd == nullptr)
    return nullptr;
  const auto& [batch, down, across, channels] = *shape.windows;
  const auto is_plain = [](const WindowGeometry::Axis& axis) {
    return axis.window == 3 && axis.stride == 1 && axis.dilation == 1 && axis.results >= 4;
  };
  const bool suits = is_plain(down) && is_plain(across) && element_count(shape.batch) == 1 &&
                     channels % 16 == 0 && channels <= most_channels && shape.n >= 16 &&
                     channels * shape.n <= most_filters &&
                     down.results * across.results >= fewest_results;
  return suits ? std::make_unique<IntegerWinograd>(shape, *current_dot_kernels().winograd)
               : nullptr;
}

IntegerWinograd::IntegerWinograd(const StoredShape& shape, const IntegerWinogradKernels& kernels)
    : shape_(shape),
      windows_(*shape.windows),
      kernels_(kernels),
      tiles_down_(divide_up(windows_.rows.results, 2)),
      tiles_across_(divide_up(windows_.columns.results, 2)) {}

std::int64_t IntegerWinograd::panel_size() const {
  return tile_planes * windows_.channels * panel_columns();
}

std::shared_ptr<std::byte> IntegerWinograd::pack(const StoredRight& right, ThreadPool& pool) const {
  const std::int64_t panels = divide_up(shape_.n, panel_columns());
  std::shared_ptr<std::byte> packed = allocate_weight(panels * panel_size() * sizeof(std::int16_t));
  pool.run(panels, [&](std::int64_t panel, int /*thread*/) {
    pack_panel(reinterpret_cast<std::int16_t*>(packed.get()) + panel * panel_size(), right,
               panel * panel_columns());
  });
  return packed;
}

void IntegerWinograd::pack_panel(std::int16_t* to, const StoredRight& right,
                                 std::int64_t first_column) const {
  const std::int64_t channels = windows_.channels;
  const std::int64_t width = panel_columns();
  const MatrixView codes = shape_.codes.matrix(right.codes, shape_.batch, 0);
  for (std::int64_t lane = 0; lane < width; ++lane) {
    const std::int64_t column = std::min(first_column + lane, shape_.n - 1);
    const int zero = shape_.zeros
                         ? byte_at(shape_.zeros->matrix(right.zeros, shape_.batch, 0), 0, column)
                         : shape_.zero;
    for (std::int64_t channel = 0; channel < channels; ++channel) {
      const auto line = [&](std::int64_t y) {
        const auto tap = [&](int x) {
          return byte_at(codes, (3 * y + x) * channels + channel, column) - zero;
        };
        return doubled_transform(tap(0), tap(1), tap(2));
      };
      const std::array lines = {line(0), line(1), line(2)};
      std::int16_t* first = to + (channel / 2 * width + lane) * 2 + channel % 2;
      for (std::int64_t x = 0; x < 4; ++x) {
        for (std::int64_t y = 0;
             const int weight : doubled_transform(lines[0][x], lines[1][x], lines[2][x]))
          first[(4 * y++ + x) * channels * width] = static_cast<std::int16_t>(weight);
      }
    }
  }
}

std::int64_t IntegerWinograd::tile_line_of(std::int64_t result) const {
  const std::int64_t y = result / windows_.columns.results;
  return y / windows_.rows.results * tiles_down_ + y % windows_.rows.results / 2;
}

std::int64_t IntegerWinograd::most_lines() const {
  constexpr std::int64_t most_tiles = 64;
  const std::int64_t tiles =
      std::min(most_transformed_bytes / (2 * tile_planes * windows_.channels), most_tiles);
  return std::max<std::int64_t>(tiles / tiles_across_, 1);
}

void IntegerWinograd::run(const StoredOperands& operands, const std::byte* packed,
                          const MatMul::BlockDone& done, ThreadPool& pool) const {
  MatMulPlan plan = {.matrices = {1, 1},
                     .rows = {windows_.batch * tiles_down_, 1},
                     .columns = {shape_.n, 2 * std::int64_t{panel_columns()}}};
  plan.rows.parts = divide_up(plan.rows.length, most_lines());
  // Each part of the columns transforms the images again, so there are no more than it takes.
  if (plan.rows.parts < 4 * pool.size())
    plan.columns.parts = std::min<std::int64_t>(pool.size(), plan.columns.units());
  cut_for_threads(plan, pool.size(), pool.size());
  pool.run(plan.tasks(), [&](std::int64_t task, int /*thread*/) {
    convolve({operands, packed, {0, shape_.m}, done}, plan.rows.part(task % plan.rows.parts),
             plan.columns.part(task / plan.rows.parts));
  });
}

void IntegerWinograd::run_rows(const StoredOperands& operands, const std::byte* packed, Range rows,
                               const MatMul::BlockDone& done) const {
  const std::int64_t end = tile_line_of(rows.end() - 1) + 1;
  for (std::int64_t line = tile_line_of(rows.first); line < end; line += most_lines())
    convolve({operands, packed, rows, done}, {line, std::min(most_lines(), end - line)},
             {0, shape_.n});
}

IntegerTiles IntegerWinograd::transformed(const StoredOperands& operands, Range lines) const {
  const auto& [batch, down, across, channels] = windows_;
  const std::int64_t count = lines.count * tiles_across_;
  // An odd number of cache lines, so that the planes fall into different cache sets.
  const std::int64_t plane = (divide_up(count * channels, 32) | 1) * 32;
  thread_local Scratch own;
  const IntegerTiles tiles = {
      reinterpret_cast<std::int16_t*>(own.at_least(2 * tile_planes * plane + channels)), plane,
      count, channels};
  auto* padding = reinterpret_cast<std::uint8_t*>(tiles.images + tile_planes * plane);
  std::fill_n(padding, channels, static_cast<std::uint8_t>(operands.left_zero));
  const int offset = shape_.left.dtype == DType::Int8 ? 128 : 0;
  for (std::int64_t tile = 0; tile < count; ++tile) {
    const std::int64_t line = lines.first + tile / tiles_across_;
    const auto* image = reinterpret_cast<const std::uint8_t*>(operands.left) +
                        line / tiles_down_ * down.size * across.size * channels;
    const std::int64_t top = line % tiles_down_ * 2 - down.before;
    const std::int64_t left = tile % tiles_across_ * 2 - across.before;
    std::array<const std::uint8_t*, tile_planes> pixels{};
    for (int i = 0; i < tile_planes; ++i) {
      const std::int64_t y = top + i / 4;
      const std::int64_t x = left + i % 4;
      const bool is_inside = y >= 0 && y < down.size && x >= 0 && x < across.size;
      pixels[i] = is_inside ? image + (y * across.size + x) * channels : padding;
    }
    kernels_.transform(tiles, tile, pixels.data(), offset, operands.left_zero + offset);
  }
  return tiles;
}

void IntegerWinograd::convolve(const Job& job, Range lines, Range columns) const {
  constexpr std::int64_t chunk = 64;  // The columns of one call of the epilogue.
  const IntegerTiles tiles = transformed(job.operands, lines);
  const std::int64_t width = panel_columns();
  const std::int64_t line_stride = 2 * tiles_across_ * chunk;
  thread_local Scratch own;
  auto* sums = reinterpret_cast<std::int32_t*>(
      own.at_least(tiles.count * (tile_planes * width + 4 * chunk) * sizeof(std::int32_t)));
  std::int32_t* results = sums + tiles.count * tile_planes * width;
  for (std::int64_t first = columns.first; first < columns.end(); first += chunk) {
    const std::int64_t count = std::min(chunk, columns.end() - first);
    for (std::int64_t column = 0; column < count; column += width) {
      kernels_.multiply(sums, tiles,
                        reinterpret_cast<const std::int16_t*>(job.packed) +
                            (first + column) / width * panel_size());
      for (std::int64_t line = 0; line < lines.count; ++line)
        kernels_.finish(results + 2 * line * line_stride + column, line_stride, chunk,
                        sums + line * tiles_across_ * width, tiles.count * width, tiles_across_);
    }
    report(job, lines, {0, 0, first, count, reinterpret_cast<const std::byte*>(results), chunk});
  }
}

/// Line by line, without what whole tiles have beyond the edges.
void IntegerWinograd::report(const Job& job, Range lines, ResultBlock block) const {
  const std::int64_t across = windows_.columns.results;
  const std::byte* const sums = block.sums;
  for (std::int64_t i = 0; i < 2 * lines.count; ++i) {
    const std::int64_t line = lines.first + i / 2;
    const std::int64_t y = line % tiles_down_ * 2 + i % 2;
    const std::int64_t first = (line / tiles_down_ * windows_.rows.results + y) * across;
    block.first_row = std::max(first, job.rows.first);
    block.rows = std::min(first + across, job.rows.end()) - block.first_row;
    if (y >= windows_.rows.results || block.rows <= 0) continue;
    block.sums = sums + (i * 2 * tiles_across_ + block.first_row - first) * block.sums_stride *
                            sizeof(std::int32_t);
    job.done(block);
  }
}

}  // namespace tsrun::cpu

#include "backends/cpu/block_epilogue.h"

namespace tsrun::cpu {

namespace {

/// An epilogue has few temporaries, and steps that are short for what it costs to begin them.
constexpr std::int64_t epilogue_points = 2 * tile_points;

}  // namespace

BlockEpilogue::BlockEpilogue(const Region& region)
    : extents_(region.space.extents),
      program_(region, std::min(epilogue_points, region.space.count())),
      takes_any_block_(program_.is_one_chain()) {}

void BlockEpilogue::run(const ResultBlock& block, std::span<std::byte* const> inputs,
                        std::byte* results, FaultTrap& trap) const {
  TileRunner runner(program_, inputs, block.sums != nullptr ? nullptr : results, trap);
  const std::size_t last = extents_.size() - 1;
  const std::int64_t points =
      takes_any_block_ && block.columns >= 8 ? block.rows * block.columns : epilogue_points;
  const std::int64_t width = std::min(block.columns, points);
  const std::int64_t end_row = block.first_row + block.rows;
  const std::int64_t end_column = block.first_column + block.columns;
  Tile tile;
  for (std::int64_t row = block.first_row, rows = 1; row < end_row; row += rows) {
    std::int64_t rest = row;
    for (std::size_t axis = last; axis-- > 0; rest /= extents_[axis]) {
      tile.start[axis] = rest % extents_[axis];
      tile.extents[axis] = 1;
    }
    if (last > 0) {
      rows = std::min({points / width, end_row - row, extents_[last - 1] - tile.start[last - 1]});
      tile.extents[last - 1] = rows;
    }
    for (std::int64_t column = block.first_column; column < end_column; column += width) {
      tile.start[last] = column;
      tile.extents[last] = std::min(width, end_column - column);
      if (block.sums != nullptr) {
        const std::int64_t first =
            (row - block.first_row) * block.sums_stride + column - block.first_column;
        runner.set_core(block.sums + first * 4, block.sums_stride);
      }
      runner.store(tile, results);
    }
  }
}

}  // namespace tsrun::cpu

#pragma once

#include "backends/cpu/prefetcher.h"
#include "backends/cpu/tasks.h"
#include "backends/cpu/tile_program.h"
#include "backends/cpu/tiling.h"

namespace tsrun::cpu {

/// Evaluates tiles of a TileProgram. It borrows its thread's scratch memory, so a thread can have
/// only one at a time.
class TileRunner {
 public:
  /// `core` holds the results of the reduction or product, if the region is an epilogue.
  TileRunner(const TileProgram& program, std::span<std::byte* const> inputs, const std::byte* core,
             FaultTrap& trap);

  /// The tile's values in row-major order, valid until the next call.
  const std::byte* evaluate(const Tile& tile);

  /// For a core that is not all in memory: where its rows for the next tile are.
  void set_core(const std::byte* values, std::int64_t row_stride) {
    core_rows_ = {values, row_stride};
  }

  /// Evaluates the tile, and writes it where the region's first layout says.
  void store(const Tile& tile, std::byte* output);

 private:
  using Step = TileProgram::Step;
  using Action = TileProgram::Action;
  using Spread = TileProgram::Spread;

  /// Where a step's values are, as the rows of the tile.
  struct State {
    const std::byte* values;
    std::int64_t row_stride;
    const std::byte* dense;    ///< The same in row-major order, once something has asked for it.
    std::int64_t copied_from;  ///< The offset of what a load's register holds.
  };
  struct Destination {
    std::byte* values = nullptr;
    std::int64_t row_stride = 0;
  };

  void read_ahead(const std::byte* values, const Step& step);
  void run(const Tile& tile, Destination destination);
  void adopt_shape(const Tile& tile);
  void run_uniform(int index);
  void load(int index, const Tile& tile, Destination destination);
  void load_rows(int index, const Tile& tile);
  void count_positions(int index, const Tile& tile);
  void map(int index, std::byte* to);
  void chain(int index, Destination to);
  void reduce_rows(int index);

  const std::byte* dense(int index) {
    return states_[index].dense != nullptr ? states_[index].dense : spread_out(index);
  }
  const std::byte* spread_out(int index);
  void set_dense(int index, const std::byte* values) {
    states_[index].values = states_[index].dense = values, states_[index].row_stride = columns_;
  }
  std::byte* register_of(int index) const {
    return registers_ + program_.steps_[index].register_offset;
  }
  std::byte* rows_register_of(int index) const;
  std::int64_t offset_of(const Layout& layout, const Tile& tile) const;
  /// From one row of the tile to the next, if that is always the same.
  std::optional<std::int64_t> row_stride_of(const Layout& layout) const;
  bool has_contiguous_rows(const Layout& layout) const {
    return columns_ == 1 || layout.strides.back() == 1;
  }
  const std::byte* source_of(const Step& step) const {
    return step.operand < 0 ? core_ : inputs_[step.operand];
  }

  const TileProgram& program_;
  std::span<std::byte* const> inputs_;
  const std::byte* core_;
  State core_rows_{};
  FaultTrap& trap_;
  std::size_t rank_;
  State* states_;
  Link* links_;
  std::byte* registers_;
  Prefetcher prefetcher_;
  // The shape of the current tile.
  std::array<std::int64_t, 64> extents_;
  std::array<std::int64_t, 64> strides_;
  std::int64_t points_ = 0;
  std::int64_t rows_ = 0;
  std::int64_t columns_ = 0;
};

/// Stores a whole region, tile by tile, on the pool's threads.
class RegionWriter {
 public:
  RegionWriter(const Region& region, ThreadPool& pool);
  void run(std::span<std::byte* const> inputs, const std::byte* core, std::byte* output) const;

 private:
  ThreadPool& pool_;
  Tiling tiling_;
  TileProgram program_;
  double cost_;
};

}  // namespace tsrun::cpu

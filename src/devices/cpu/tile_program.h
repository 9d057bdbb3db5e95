#pragma once

#include "devices/cpu/tasks.h"
#include "devices/cpu/tiling.h"
#include "kernels/cpu/loops.h"

namespace tsrun::cpu {

/// A Region as a list of SIMD loops, each of which runs over one tile and leaves its result in a
/// cache-sized register. That fuses any formula without a compiler at run time.
class TileProgram {
 public:
  /// For tiles of at most `points`.
  TileProgram(const Region& region, std::int64_t points);

  /// Per point, in additions.
  double cost() const { return cost_; }

 private:
  friend class TileRunner;

  struct Step {
    Term::Kind kind;
    std::size_t element_bytes;
    std::size_t register_offset = 0;
    MapLoop loop = nullptr;
    std::array<int, 3> arguments{};
    int operand = 0;
    int layout = 0;
    std::uint64_t bits = 0;
    OriginId origin = 0;
  };

  Space space_;
  std::int64_t points_;
  std::vector<Step> steps_;
  std::vector<int> uniform_;  ///< Steps with one value everywhere, which a runner does once.
  std::vector<int> varying_;
  std::size_t register_bytes_ = 0;
  double cost_ = 0;
};

/// Evaluates tiles of a TileProgram. It borrows its thread's scratch memory, so a thread can have
/// only one at a time.
class TileRunner {
 public:
  /// `core` holds the results of the reduction or product, if the region is an epilogue.
  TileRunner(const TileProgram& program, std::span<std::byte* const> inputs, const std::byte* core,
             FaultTrap& trap);

  /// The tile's values in row-major order, valid until the next call.
  const std::byte* evaluate(const Tile& tile) { return run(tile, nullptr); }

  /// Evaluates the tile, and writes it where the region's first layout says.
  void store(const Tile& tile, std::byte* output);

 private:
  using Step = TileProgram::Step;
  struct State {
    const std::byte* values;
    std::int64_t copied_from;  ///< The offset of what a load's register holds.
  };

  const std::byte* run(const Tile& tile, std::byte* destination);
  void adopt_shape(const Tile& tile);
  void run_uniform(int index);
  void load(int index, const Tile& tile, std::byte* destination);
  void count_positions(int index, const Tile& tile);
  void apply(int index, std::int64_t points, std::byte* destination);
  std::int64_t offset_of(const Layout& layout, const Tile& tile) const;
  bool is_contiguous(const Layout& layout) const;
  const std::byte* source_of(const Step& step) const {
    return step.kind == Term::Kind::Core ? core_ : inputs_[step.operand];
  }

  const TileProgram& program_;
  std::span<std::byte* const> inputs_;
  const std::byte* core_;
  FaultTrap& trap_;
  std::size_t rank_;
  State* states_;
  std::byte* registers_;
  // The shape of the current tile.
  std::array<std::int64_t, 64> extents_;
  std::array<std::int64_t, 64> strides_;
  std::int64_t points_ = 0;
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

#pragma once

#include "backends/cpu/tile_runner.h"
#include "kernels/cpu/matmul.h"

namespace tsrun::cpu {

/// Runs an epilogue on blocks of results that are still in cache. The region's last axis
/// is the columns, and all the others count the rows.
class BlockEpilogue {
 public:
  explicit BlockEpilogue(const Region& region);

  void run(const ResultBlock& block, std::span<std::byte* const> inputs, std::byte* results,
           FaultTrap& trap) const;

 private:
  Shape extents_;
  TileProgram program_;
  bool takes_any_block_;
};

}  // namespace tsrun::cpu

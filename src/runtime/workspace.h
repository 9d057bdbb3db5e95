#pragma once

#include <deque>
#include <map>

#include "backends/device.h"

namespace tsrun {

/// Memory of a device, and how much fits in it.
struct Block {
  DeviceMemory memory;
  std::size_t capacity = 0;

  /// Makes sure that `bytes` fit. What it held may be lost. One that has to grow is likely to grow
  /// again, so it gets room ahead.
  void reserve(Device& device, std::size_t bytes);
};

/// Memory for a value that is written again and again while someone may still hold the last one,
/// as the new value of a variable is. It soon settles on a few blocks, and allocates no more.
class Recycler {
 public:
  explicit Recycler(Device& device) : device_(&device) {}

  /// A block that nobody else holds.
  Block next(std::size_t bytes);
  /// Takes one of somebody else's in exchange for one of its own.
  void trade(const Block& own, const Block& other);

 private:
  Device* device_;
  std::vector<Block> blocks_;
};

/// Blocks for the values whose memory cannot be planned.
class BlockPool {
 public:
  Block take(Device& device, std::size_t bytes);
  void give_back(Block block) { free_.emplace(block.capacity, std::move(block)); }

 private:
  std::multimap<std::size_t, Block> free_;  ///< By capacity.
};

/// The memory for values that do not outlive a run. The plans of a session take turns with it.
class Workspace {
 public:
  /// It stays at its address.
  Block& slot(int device, std::size_t number);
  BlockPool& pool(int device) { return pools_[device]; }
  /// The one for the bodies of loops, which run while this is in use.
  Workspace& inner();

 private:
  std::map<int, std::deque<Block>> slots_;
  std::map<int, BlockPool> pools_;
  std::unique_ptr<Workspace> inner_;
};

}  // namespace tsrun

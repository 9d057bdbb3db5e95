#pragma once

#include "backends/device.h"

namespace tsrun {

/// Memory for a value that is written again and again while someone may still hold the last one,
/// as the new value of a variable is. It soon settles on a few blocks, and allocates no more.
class Recycler {
 public:
  Recycler(Device& device, std::size_t bytes) : device_(&device), bytes_(bytes) {}

  std::size_t bytes() const { return bytes_; }

  /// A block that nobody else holds.
  DeviceMemory next() {
    for (const DeviceMemory& block : blocks_) {
      if (block.use_count() == 1) return block;
    }
    constexpr std::size_t most_blocks = 4;
    if (blocks_.size() == most_blocks) blocks_.erase(blocks_.begin());
    return blocks_.emplace_back(device_->allocate(bytes_));
  }

 private:
  Device* device_;
  std::size_t bytes_;
  std::vector<DeviceMemory> blocks_;
};

}  // namespace tsrun

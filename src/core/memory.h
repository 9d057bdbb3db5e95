#pragma once

#include <cstddef>
#include <memory>

namespace tsrun {

/// Uninitialised host memory, aligned to a cache line. Throws a runtime Error if there is none,
/// or if it would pass the budget of core/memory_limit.h.
std::shared_ptr<std::byte> allocate_bytes(std::size_t bytes);

/// The same for a weight that lasts as long as its model. The weights of a large model share huge
/// pages, since each run reads them all.
std::shared_ptr<std::byte> allocate_weight(std::size_t bytes);

/// How much of that is in use.
std::size_t allocated_bytes();

/// Throws as allocate_bytes() would. For a container whose size a model chooses.
void check_room_for(std::size_t bytes);

/// Memory that is used again and again, and so stays in the cache.
class Scratch {
 public:
  /// What it held before may be lost.
  std::byte* at_least(std::size_t bytes) {
    if (size_ < bytes) {
      memory_ = allocate_bytes(bytes);
      size_ = bytes;
    }
    return memory_.get();
  }

 private:
  std::shared_ptr<std::byte> memory_;
  std::size_t size_ = 0;
};

}  // namespace tsrun

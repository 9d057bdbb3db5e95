#pragma once

#include <array>
#include <cstddef>

namespace tsrun::cpu {

/// Fetches the next tile's memory a part at a time, between the steps of this tile. The processor's
/// own prefetcher works only during the steps that touch that memory, so it would take turns with
/// the arithmetic.
class Prefetcher {
 public:
  void add(const std::byte* first, std::size_t bytes) {
    if (count_ < streams_.size()) streams_[count_++] = {first, bytes};
  }

  /// Fetches one of `parts` parts of what is left.
  void fetch(std::size_t parts) {
    constexpr std::size_t line = 64;
    for (std::size_t i = 0; i < count_; ++i) {
      auto& [next, bytes] = streams_[i];
      const std::size_t share = bytes / (parts * line) * line;
      for (std::size_t offset = 0; offset < share; offset += line)
        __builtin_prefetch(next + offset, 0, 2);
      next += share;
      bytes -= share;
    }
    if (parts == 1) count_ = 0;
  }

 private:
  struct Stream {
    const std::byte* next;
    std::size_t bytes;
  };

  std::array<Stream, 6> streams_;
  std::size_t count_ = 0;
};

}  // namespace tsrun::cpu

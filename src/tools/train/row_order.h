#pragma once

#include <cstdint>
#include <vector>

namespace tsrun {

/// The order in which an epoch takes the rows. Any row may come anywhere, and yet the memory is
/// bounded: a long order is computed place by place.
class RowOrder {
 public:
  static constexpr std::int64_t most_listed = std::int64_t{1} << 20;

  /// As they are stored.
  RowOrder() = default;
  /// Shuffled, in a way that depends only on these.
  RowOrder(std::int64_t rows, std::int64_t seed, std::int64_t epoch);

  std::int64_t operator[](std::int64_t place) const;

 private:
  std::uint64_t encipher(std::uint64_t number) const;

  std::uint64_t rows_ = 0;
  std::vector<std::int64_t> listed_;
  std::vector<std::uint64_t> keys_;
  unsigned half_bits_ = 0;
};

}  // namespace tsrun

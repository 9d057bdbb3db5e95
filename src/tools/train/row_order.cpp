#include "tools/train/row_order.h"

#include <bit>
#include <numeric>
#include <random>

namespace tsrun {
namespace {

/// The last step of SplitMix64.
std::uint64_t scrambled(std::uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111eb;
  return x ^ (x >> 31U);
}

}  // namespace

RowOrder::RowOrder(std::int64_t rows, std::int64_t seed, std::int64_t epoch) : rows_(rows) {
  if (rows < 2) return;
  // The standard fixes the engine's stream, but not what std::shuffle makes of it.
  std::seed_seq key{seed, seed >> 32, epoch, epoch >> 32};
  std::mt19937_64 engine(key);
  if (rows > most_listed) {
    constexpr int rounds = 6;
    for (int round = 0; round < rounds; ++round) keys_.push_back(engine());
    half_bits_ = (std::bit_width(rows_ - 1) + 1) / 2;
    return;
  }
  listed_.resize(rows);
  std::iota(listed_.begin(), listed_.end(), 0);
  for (std::size_t i = rows; i > 1; --i) std::swap(listed_[i - 1], listed_[engine() % i]);
}

/// A Feistel network, which permutes the numbers of twice `half_bits_` bits.
std::uint64_t RowOrder::encipher(std::uint64_t number) const {
  const std::uint64_t mask = (std::uint64_t{1} << half_bits_) - 1;
  for (const std::uint64_t key : keys_) {
    const std::uint64_t low = number & mask;
    number = low << half_bits_ | ((number >> half_bits_) ^ (scrambled(low + key) & mask));
  }
  return number;
}

std::int64_t RowOrder::operator[](std::int64_t place) const {
  if (keys_.empty()) return listed_.empty() ? place : listed_[place];
  // Following the cycle until it is back among the rows permutes just those.
  std::uint64_t row = encipher(place);
  while (row >= rows_) row = encipher(row);
  return static_cast<std::int64_t>(row);
}

}  // namespace tsrun

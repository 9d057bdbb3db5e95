#pragma once

#include "kernels/cpu/simd/dot.h"
#include "kernels/cpu/simd/elements.h"
#include "kernels/cpu/simd/records.h"

// Left rows for a processor that can multiply bytes only into 16-bit sums, as with AVX2.
//
// Of the two factors, one is signed and the other is not. Four products surely fit in 16 bits
//
// - with signed codes, if the left elements add up to at most 256. That suits rectified ones.
// - with unsigned codes, if the left elements less a centre have positive ones that add up to less
//   than 128, and negative ones that add up to no less than -128.
//
// Nearly all activations are that small. The few others are taken out, and multiplied one by one.
// If they are many, each element is split into two digits of base 16, which take a pass each.
// Either way the sums are exact.

namespace tsrun::cpu::TSRUN_ISA {

/// What is taken from each element. Below it there is room for four zeros.
template <bool SignedCodes>
constexpr int centre_for(int zero) {
  return SignedCodes ? 0 : zero < 32 ? 32 : zero > 224 ? 224 : zero;
}

template <bool SignedCodes>
[[gnu::always_inline]] inline Shorts dot_with_codes(Ints left, Ints codes) {
  return SignedCodes ? dot_byte_pairs(left, codes) : dot_byte_pairs(codes, left);
}

struct Outlier {
  std::int32_t depth;
  std::int16_t row;
  std::int16_t value;
};

/// In memory the rows come first. Each is followed by the int32 that its sums start from, which
/// makes up for the 128 in each unsigned code. After them come the upper digits, or else the
/// outliers.
struct SmallRows {
  static constexpr int room = 3;
  static constexpr int group =
      8;  ///< Its elements 0, 1, 4 and 5 share a sum, and so do the others.
  static constexpr std::int32_t is_split = -1;

  std::byte* first;
  std::int64_t stride;
  std::int64_t rows;

  std::int8_t* row(std::int64_t number) const {
    return reinterpret_cast<std::int8_t*>(first + number * stride);
  }
  std::int8_t* upper_digits(std::int64_t number) const { return row(rows + number); }
  Outlier* outliers() const { return reinterpret_cast<Outlier*>(row(rows)); }
  /// Or is_split.
  std::int32_t& outlier_count() const { return *reinterpret_cast<std::int32_t*>(row(2 * rows)); }
};

template <bool SignedCodes>
class RowShrinker {
 public:
  RowShrinker(const SmallRows& out, const ByteRows& in)
      : out_(out), in_(in), centre_(centre_for<SignedCodes>(in.zero)) {}

  void run() {
    bool are_few = true;
    for (std::int64_t row = 0; row < in_.rows && are_few; ++row) are_few = shrink(row);
    for (std::int64_t row = 0; row < in_.rows && !are_few; ++row) split(row);
    out_.outlier_count() = are_few ? static_cast<std::int32_t>(count_) : SmallRows::is_split;
  }

 private:
  using Bytes = Vector<std::uint8_t>;
  static constexpr int most_above = SignedCodes ? 256 : 127;

  std::int64_t padded_depth() const {
    return (in_.depth + SmallRows::group - 1) / SmallRows::group * SmallRows::group;
  }

  void set_start(std::int64_t row, std::uint32_t sum) const {
    store(out_.row(row) + padded_depth(), SignedCodes ? 0 : sum * -128U);
  }

  static constexpr int other_word(int lane) { return lane ^ 1; }

  /// In each group, both words get the two sums of four.
  static Shorts fours(Shorts pairs) {
    const auto words = bits_as<Ints>(pairs);
    return pairs + bits_as<Shorts>(shuffle<lanes<float>, other_word>(words, words));
  }

  /// Writes one vector, and adds its elements to the `sums`. Gives a bit for each sum of four that
  /// is too large.
  [[gnu::always_inline]] static std::uint64_t centre_vector(std::int8_t* to, Bytes x, Bytes centre,
                                                            Shorts& sums) {
    const auto in_pairs = [](Bytes bytes) {
      return dot_byte_pairs(bits_as<Ints>(bytes), splat(0x01010101));
    };
    auto is_large = fours(in_pairs(x)) > most_above;
    if constexpr (!SignedCodes) {
      sums += in_pairs(x);
      is_large = (fours(in_pairs((x > centre ? x : centre) - centre)) > most_above) |
                 (fours(in_pairs(centre - (x < centre ? x : centre))) > 128);
      x -= centre;
    }
    store(to, x);
    return lane_bits(bits_as<Ints>(bits_as<Longs>(is_large) & 0xffff'0000'0000'ffff) != 0);
  }

  /// False if it would take too many outliers. One costs about as much as a group, and more to
  /// find.
  bool shrink(std::int64_t row) {
    constexpr std::int64_t run = 256;  // Its sums of four have a word of bits.
    const std::int64_t end = in_.depth;
    const std::int64_t most = minimum(row + 16, in_.rows) * end / 32;
    const std::uint8_t* from = in_.first + row * in_.stride;
    std::int8_t* to = out_.row(row);
    const Bytes centre = splat(static_cast<std::uint8_t>(centre_));
    const Bytes offset = splat(static_cast<std::uint8_t>(in_.offset));
    Ints sums{};
    std::int64_t depth = 0;
    for (std::int64_t first = 0; first < end; first += run) {
      const std::int64_t stop = minimum(first + run, end);
      std::uint64_t large = 0;
      Shorts pairs{};
      int bit = 0;
      for (; depth + vector_bytes <= stop; depth += vector_bytes, bit += lanes<float>)
        large |= centre_vector(to + depth, load(from + depth) ^ offset, centre, pairs) << bit;
      if (depth < stop) {
        large |= centre_vector(to + depth,
                               load_some(from + depth, stop - depth, centre ^ offset) ^ offset,
                               centre, pairs)
                 << bit;
        depth += vector_bytes;
      }
      sums += dot_pairs(pairs, splat<std::int16_t>(1));
      if (count_ + __builtin_popcountll(large) > most) return false;
      take_out(row, first, large);
    }
    set_start(row, across_lanes(bits_as<Words>(sums), [](auto a, auto b) { return a + b; }) -
                       static_cast<std::uint32_t>(depth * centre_));
    return true;
  }

  [[gnu::noinline]] static Bytes load_some(const std::uint8_t* from, std::int64_t count,
                                           Bytes rest) {
    __builtin_memcpy(&rest, from, count);
    return rest;
  }

  /// Of each four that has a bit, the elements that would make its sum too large.
  [[gnu::always_inline]] void take_out(std::int64_t row, std::int64_t first, std::uint64_t large) {
    std::int8_t* to = out_.row(row);
    Outlier* const outliers = out_.outliers();
    std::int64_t count = count_;
    for (const int centre = SignedCodes ? 0 : centre_; large != 0; large &= large - 1) {
      const unsigned four = __builtin_ctzll(large);
      int above = 0;
      int below = 0;
#pragma GCC unroll 4
      for (unsigned i = 0; i < 4; ++i) {
        const std::int64_t depth =
            first + (four / 2 * SmallRows::group + four % 2 * 2 + i / 2 * 4 + i % 2);
        const int value = static_cast<std::uint8_t>(to[depth] + centre) - centre;
        const int up = maximum(value, 0);
        const int kept = -static_cast<int>((above + up <= most_above) &
                                           (SignedCodes || below + up - value <= 128));
        above += up & kept;
        below += (up - value) & kept;
        to[depth] = static_cast<std::int8_t>(value & kept);
        outliers[count] = {static_cast<std::int32_t>(depth), static_cast<std::int16_t>(row),
                           static_cast<std::int16_t>(value)};
        count += kept + 1;
      }
    }
    count_ = count;
  }

  void split(std::int64_t row) const {
    const std::uint8_t* __restrict from = in_.first + row * in_.stride;
    std::int8_t* __restrict lower = out_.row(row);
    std::int8_t* __restrict upper = out_.upper_digits(row);
    const auto offset = static_cast<std::uint8_t>(in_.offset);
    const auto centre = static_cast<std::uint8_t>(centre_);
    const std::int64_t depth = in_.depth;
    std::uint32_t sum = 0;
    for (std::int64_t i = 0; i < depth; ++i) {
      const std::uint8_t x = from[i] ^ offset;
      lower[i] = static_cast<std::int8_t>(x % 16 - centre % 16);
      upper[i] = static_cast<std::int8_t>(x / 16 - centre / 16);
      sum += x;
    }
    for (std::int64_t i = depth; i < padded_depth(); ++i) lower[i] = upper[i] = 0;
    set_start(row, sum - static_cast<std::uint32_t>(depth * centre));
  }

  const SmallRows out_;
  const ByteRows in_;
  int centre_;
  std::int64_t count_ = 0;
};

/// To the sums of the panels from `first` on.
template <bool SignedCodes, int Panels>
[[gnu::noinline]] void add_outliers(const PanelProduct& product, const SmallRows& left,
                                    std::int64_t first) {
  const std::int64_t panel_bytes = product.format.panel_bytes();
  const std::int64_t stride = product.sums_stride;
  const std::byte* codes = product.panels + first * panel_bytes + product.format.codes_offset();
  auto* all_sums = static_cast<std::int32_t*>(product.sums) + first * lanes<float>;
  for (const Outlier *outlier = left.outliers(), *end = outlier + left.outlier_count();
       outlier < end; ++outlier) {
    const std::byte* words = codes + (outlier->depth >> 2) * std::int64_t{vector_bytes};
    const Ints picks = splat(1 << (outlier->depth & 3) * 8);
    const Shorts value = splat(outlier->value);
    std::int32_t* sums = all_sums + outlier->row * stride;
#pragma GCC unroll 8
    for (int p = 0; p < Panels; ++p, sums += lanes<float>)
      store(sums, plus(load(sums), dot_pairs(dot_with_codes<SignedCodes>(
                                                 picks, load_as<Ints>(words + p * panel_bytes)),
                                             value)));
  }
}

}  // namespace tsrun::cpu::TSRUN_ISA

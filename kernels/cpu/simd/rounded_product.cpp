#include "kernels/cpu/simd/dot.h"
#include "kernels/cpu/simd/records.h"

// Products of blocks of codes with rows that are rounded to 8 bits. A group's codes stay in
// registers while the rows pass, and the sums stay in the first-level cache.

namespace tsrun::cpu::TSRUN_ISA {
namespace {

constexpr int words = RoundedGroup::size / 4;

/// One group of one panel, with a byte for each code.
struct Codes {
  Ints at[words];

  /// Unless there is an instruction for bytes, the codes must be below 16. All of a group's
  /// products then add up within 16 bits.
  [[gnu::always_inline]] Ints dot(const RoundedGroup& left) const {
    if constexpr (has_byte_dot) {
      Ints sums[2] = {};
#pragma GCC unroll 8
      for (int i = 0; i < words; ++i)
        sums[i % 2] = dot_bytes(sums[i % 2], at[i], splat_word(left.codes + 4 * i));
      return sums[0] + sums[1];
    }
    Shorts sums{};
#pragma GCC unroll 8
    for (int i = 0; i < words; ++i) {
      sums += dot_byte_pairs(at[i], splat_word(left.codes + 4 * i));
      settle(sums);
    }
    return dot_pairs(sums, splat<std::int16_t>(1));
  }
};

inline Ints low_halves(Ints bytes) { return bytes & 0x0f0f0f0f; }
inline Ints high_halves(Ints bytes) { return low_halves(bytes >> 4); }

struct FourBits {
  static constexpr int bytes = words / 2 * vector_bytes;
  Codes codes;

  explicit FourBits(const std::byte* from) {
#pragma GCC unroll 4
    for (int i = 0; i < words / 2; ++i) {
      codes.at[2 * i] = low_halves(load_as<Ints>(from + i * vector_bytes));
      codes.at[2 * i + 1] = high_halves(load_as<Ints>(from + i * vector_bytes));
    }
  }
  Ints dot(const RoundedGroup& left) const { return codes.dot(left); }
};

struct EightBits {
  static constexpr int bytes = words * vector_bytes;
  static constexpr bool is_whole = has_byte_dot && unsigned_offset == 0;
  Codes low;
  Codes high;

  explicit EightBits(const std::byte* from) {
#pragma GCC unroll 8
    for (int i = 0; i < words; ++i) {
      const Ints codes = load_as<Ints>(from + i * vector_bytes);
      low.at[i] = is_whole ? codes : low_halves(codes);
      high.at[i] = high_halves(codes);
    }
  }
  Ints dot(const RoundedGroup& left) const {
    return is_whole ? low.dot(left) : low.dot(left) + high.dot(left) * 16;
  }
};

template <class Group>
[[gnu::flatten]] void multiply_panel(const PanelProduct& product, const std::byte* record,
                                     Floats* __restrict sums) {
  const PanelFormat format = product.format;
  const std::int64_t rows = product.rows;
  const auto* left = reinterpret_cast<const RoundedGroup*>(product.left);
  for (std::int64_t r = 0; r < format.records; ++r, record += format.record_bytes()) {
    const Floats scales = scales_of(record);
    const Floats zeros = -zeros_of(record, format);
    const std::byte* const end = record + format.zeros_offset();
    for (const std::byte* codes = record + format.codes_offset(); codes != end;
         codes += Group::bytes) {
      prefetch<Group::bytes + 2 * vector_bytes>(codes + fetch_distance);
      const Group group(codes);
      for (std::int64_t row = 0; row < rows; ++row, ++left) {
        const Floats steps = multiply_add(zeros, splat(left->sum), to_floats(group.dot(*left)));
        sums[row] = multiply_add(steps, scales * left->scale, sums[row]);
      }
    }
  }
}

}  // namespace

void round_left(RoundedGroup* out, std::int64_t stride, const float* in, std::int64_t groups) {
  constexpr int vectors = RoundedGroup::size / lanes<float>;
  const auto better = [](auto a, auto b) { return a > b ? a : b; };
  for (std::int64_t g = 0; g < groups; ++g, out += stride, in += RoundedGroup::size) {
    // As integers, magnitudes keep their order, and NaN is the largest.
    Ints sizes{};
    for (int v = 0; v < vectors; ++v)
      sizes = better(sizes, bits_as<Ints>(magnitude(load(in + v * lanes<float>))));
    const auto largest = bits_as<float>(across_lanes(sizes, better));
    const float factor = largest > 0x1p-120F ? 127 / largest : 0;
    Ints sum{};
    for (int v = 0; v < vectors; ++v) {
      const Ints codes =
          saturated<std::int8_t>(round_to_even(load(in + v * lanes<float>) * factor));
      store(out->codes + v * lanes<float>, low_bytes(codes));
      sum += codes;
    }
    out->scale = largest / 127;
    out->sum = static_cast<float>(across_lanes(sum, [](auto a, auto b) { return a + b; }));
  }
}

void multiply_rounded(const PanelProduct& product) {
  auto* sums = static_cast<Floats*>(
      __builtin_alloca_with_align(product.rows * sizeof(Floats), 8 * sizeof(Floats)));
  for (std::int64_t panel = 0; panel < product.panel_count; ++panel) {
    const std::byte* records = product.panels + panel * product.format.panel_bytes();
    for (std::int64_t row = 0; row < product.rows; ++row) sums[row] = Floats{};
    if (panel * lanes<float> * product.result_bytes % 64 == 0)
      fetch_results(product, 0, product.rows, panel, 1);
    product.format.bits == 4 ? multiply_panel<FourBits>(product, records, sums)
                             : multiply_panel<EightBits>(product, records, sums);
    float* to = static_cast<float*>(product.sums) + panel * lanes<float>;
    for (std::int64_t row = 0; row < product.rows; ++row)
      store(to + row * product.sums_stride, sums[row]);
  }
}

}  // namespace tsrun::cpu::TSRUN_ISA

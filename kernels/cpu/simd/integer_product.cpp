#include "kernels/cpu/kernel_set.h"
#include "kernels/cpu/simd/dot.h"
#include "kernels/cpu/simd/elements.h"
#include "kernels/cpu/simd/records.h"

// Exact products of 8-bit integers. Without an instruction for bytes they are made in 16 bits,
// since AVX2's multiply-add of bytes saturates.

namespace tsrun::cpu::TSRUN_ISA {
namespace {

constexpr int strip_rows = 6;
constexpr int tile_panels = vector_registers / 8;
constexpr int step = has_byte_dot ? 4 : 2;
constexpr int step_bytes = step * lanes<float>;
constexpr int unrolled = 4;
using Left = std::conditional_t<has_byte_dot, std::uint8_t, std::int16_t>;

/// Where a tile's operands and sums start.
struct Corner {
  const std::byte* left;
  const std::byte* panels;
  std::int32_t* sums;
  const std::byte* upcoming;  ///< What to prefetch, and how far to move on with each line.
  std::int64_t upcoming_step;
};

template <int Rows, int Panels>
class Tile {
 public:
  [[gnu::always_inline]] void multiply(const PanelProduct& product, Corner at,
                                       std::int32_t left_zero) {
    const std::int64_t panel_bytes = product.format.panel_bytes();
    const std::int64_t left_stride = product.left_stride;
    each(
        [&](int, int p, Ints& sum) { sum = initial_sums(at.panels + p * panel_bytes, left_zero); });
    const std::byte* const end = at.panels + panel_bytes;
    for (const std::byte* right = at.panels + product.format.codes_offset(); right != end;) {
#pragma GCC unroll 4
      for (int i = 0; i < unrolled; ++i, right += step_bytes, at.left += 4)
        add(at.left, left_stride, right, panel_bytes);
#pragma GCC unroll 16
      for (int i = 0; i < fetched_lines; ++i, at.upcoming += at.upcoming_step)
        __builtin_prefetch(at.upcoming, 0, 2);
    }
    const std::int64_t stride = product.sums_stride;
    each([&](int r, int p, Ints sum) { store(at.sums + r * stride + p * lanes<float>, sum); });
  }

  /// With each turn of the loop. Few rows wait for memory, and fetch as much as they read.
  static constexpr int read_lines = (unrolled * Panels * step_bytes + 63) / 64;
  static constexpr int fetched_lines = Rows < strip_rows ? read_lines : (read_lines + 3) / 4;

 private:
  template <class Visit>
  [[gnu::always_inline]] void each(const Visit& visit) {
#pragma GCC unroll 32
    for (int i = 0; i < Rows * Panels; ++i) visit(i / Panels, i % Panels, sums_[i]);
  }

  [[gnu::always_inline]] void add(const std::byte* left, std::int64_t left_stride,
                                  const std::byte* right, std::int64_t panel_bytes) {
    Ints codes[Panels];
#pragma GCC unroll 8
    for (int p = 0; p < Panels; ++p) {
      const std::byte* own = right + p * panel_bytes;
      codes[p] = has_byte_dot ? load_words(own) : bits_as<Ints>(load_byte_pairs(own));
    }
    each([&](int r, int p, Ints& sum) {
      const Ints factors = splat_word(left + r * left_stride);
      sum = has_byte_dot
                ? dot_bytes(sum, factors, codes[p])
                : plus(sum, dot_pairs(bits_as<Shorts>(factors), bits_as<Shorts>(codes[p])));
      settle(sum);
    });
  }

  Ints sums_[Rows * Panels];
};

/// Makes a tile of `rows`, which are at most `Rows`.
template <int Panels, int Rows = strip_rows>
[[gnu::noinline, gnu::flatten]] void multiply_tile(const PanelProduct& product, const Corner& at,
                                                   int rows, std::int32_t left_zero) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return multiply_tile<Panels, Rows - 1>(product, at, rows, left_zero);
  }
  Tile<Rows, Panels>().multiply(product, at, left_zero);
}

/// The panels stay in the cache while the rows pass. Each strip fetches its share of the next ones.
template <int Panels>
void multiply_panels(const PanelProduct& product, std::int64_t first, std::int32_t left_zero) {
  using Whole = Tile<strip_rows, Panels>;
  const std::int64_t bytes = Panels * product.format.panel_bytes();
  const std::int64_t strips = (product.rows + strip_rows - 1) / strip_rows;
  const std::byte* panels = product.panels + first * product.format.panel_bytes();
  const std::int64_t upcoming_step =
      minimum<std::int64_t>(64 * Whole::read_lines / (strips * Whole::fetched_lines) + 1, 64);
  for (std::int64_t strip = 0; strip < strips; ++strip) {
    const std::int64_t row = strip * strip_rows;
    const Corner at = {
        product.left + row * product.left_stride, panels,
        static_cast<std::int32_t*>(product.sums) + row * product.sums_stride + first * lanes<float>,
        panels + bytes + strip * (bytes / strips), upcoming_step};
    multiply_tile<Panels>(product, at, minimum<std::int64_t>(product.rows - row, strip_rows),
                          left_zero);
  }
}

void subtract_multiples(std::int32_t* __restrict sums, const std::int32_t* zeros,
                        std::int32_t factor, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i)
    sums[i] = static_cast<std::int32_t>(sums[i] - static_cast<std::uint32_t>(zeros[i]) * factor);
}

void prepare_left(void* __restrict out, const std::uint8_t* in, std::int64_t count, int offset) {
  const auto flipped = static_cast<std::uint8_t>(offset ^ unsigned_offset);
  auto* to = static_cast<Left*>(out);
  for (std::int64_t i = 0; i < count; ++i) to[i] = static_cast<std::uint8_t>(in[i] ^ flipped);
}

std::int32_t sum_left(const std::uint8_t* in, std::int64_t count, int offset) {
  std::uint32_t sum = 0;
  for (std::int64_t i = 0; i < count; ++i) sum += static_cast<std::uint8_t>(in[i] ^ offset);
  return static_cast<std::int32_t>(sum);
}

}  // namespace

void multiply_in_registers(const PanelProduct& product, std::int32_t left_zero) {
  std::int64_t panel = 0;
  for (; panel + tile_panels <= product.panel_count; panel += tile_panels)
    multiply_panels<tile_panels>(product, panel, left_zero);
  if constexpr (tile_panels > 2) {
    for (; panel + 2 <= product.panel_count; panel += 2)
      multiply_panels<2>(product, panel, left_zero);
  }
  if (panel < product.panel_count) multiply_panels<1>(product, panel, left_zero);
}

#if defined(__AMX_INT8__)
constinit const DotKernels dot_kernels = {lanes<float>,
                                          step,
                                          64,
                                          16,
                                          tile_panels,
                                          sizeof(Left),
                                          unsigned_offset,
                                          prepare_left,
                                          sum_left,
                                          multiply_in_amx,
                                          subtract_multiples,
                                          round_left,
                                          multiply_rounded};
#else
constinit const DotKernels dot_kernels = {lanes<float>,       step,
                                          unrolled* step,     strip_rows,
                                          tile_panels,        sizeof(Left),
                                          unsigned_offset,    prepare_left,
                                          sum_left,           multiply_in_registers,
                                          subtract_multiples, round_left,
                                          multiply_rounded};
#endif

}  // namespace tsrun::cpu::TSRUN_ISA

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
constexpr int turn_steps = 64 / step_bytes > 2 ? 4 : 2;  ///< In each turn of the loop.
using Left = std::conditional_t<has_byte_dot, std::uint8_t, std::int16_t>;

/// Where a tile's operands and sums start.
struct Corner {
  const std::byte* left;
  const std::byte* panels;
  std::int32_t* sums;
  const std::byte* upcoming;  ///< What to prefetch, and how far to move on with each line.
  std::int64_t upcoming_step;
};

/// How many lines a turn of the loop reads, and how many it asks for. Few rows wait for memory.
template <int Panels>
constexpr int read_lines = (turn_steps * Panels * step_bytes + 63) / 64;
template <int Panels, int Rows = strip_rows>
constexpr int fetched_lines = Rows < strip_rows ? read_lines<Panels> : (read_lines<Panels> + 3) / 4;

inline Ints add_dot(Ints sums, Ints factors, Ints codes) {
  if constexpr (has_byte_dot) return dot_bytes(sums, factors, codes);
  sums = plus(sums, dot_pairs(bits_as<Shorts>(factors), bits_as<Shorts>(codes)));
  settle(sums);
  return sums;
}

template <int Rows, int Panels>
[[gnu::always_inline]] inline void add_step(Ints (&sums)[Rows][Panels], const std::byte* left,
                                            std::int64_t left_stride, const std::byte* right,
                                            std::int64_t panel_bytes) {
  Ints codes[Panels];
  unrolled<Panels>([&](auto p) {
    const std::byte* own = right + p * panel_bytes;
    codes[p] = has_byte_dot ? load_words(own) : bits_as<Ints>(load_byte_pairs(own));
  });
  unrolled<Rows>([&](auto r) {
    const Ints factors = splat_word(left + r * left_stride);
    unrolled<Panels>([&](auto p) { sums[r][p] = add_dot(sums[r][p], factors, codes[p]); });
  });
}

template <int Rows, int Panels>
[[gnu::always_inline]] inline void multiply_whole_tile(const PanelProduct& product, Corner at,
                                                       std::int32_t left_zero) {
  const std::int64_t panel_bytes = product.format.panel_bytes();
  const std::int64_t left_stride = product.left_stride;
  Ints sums[Rows][Panels];
  unrolled<Rows * Panels>([&](auto i) {
    sums[i / Panels][i % Panels] = initial_sums(at.panels + i % Panels * panel_bytes, left_zero);
  });
  const std::byte* right = at.panels + product.format.codes_offset();
  do {
    unrolled<turn_steps>([&](auto i) {
      add_step(sums, at.left + 4 * i, left_stride, right + i * step_bytes, panel_bytes);
    });
    unrolled<fetched_lines<Panels, Rows>>(
        [&](auto) { __builtin_prefetch(at.upcoming += at.upcoming_step, 0, 2); });
    right += turn_steps * step_bytes;
    at.left += turn_steps * 4;
  } while (right != at.panels + panel_bytes);
  const std::int64_t stride = product.sums_stride;
  unrolled<Rows * Panels>([&](auto i) {
    store(at.sums + i / Panels * stride + i % Panels * lanes<float>, sums[i / Panels][i % Panels]);
  });
}

/// Makes a tile of `rows`, which are at most `Rows`.
template <int Panels, int Rows = strip_rows>
[[gnu::noinline, gnu::flatten]] void multiply_tile(const PanelProduct& product, const Corner& at,
                                                   int rows, std::int32_t left_zero) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return multiply_tile<Panels, Rows - 1>(product, at, rows, left_zero);
  }
  multiply_whole_tile<Rows, Panels>(product, at, left_zero);
}

/// The panels stay in the cache while the rows pass. Each strip fetches its share of the next ones.
template <int Panels>
void multiply_panels(const PanelProduct& product, std::int64_t first, std::int32_t left_zero) {
  const std::int64_t bytes = Panels * product.format.panel_bytes();
  const std::int64_t strips = (product.rows + strip_rows - 1) / strip_rows;
  const std::byte* panels = product.panels + first * product.format.panel_bytes();
  const std::int64_t upcoming_step =
      minimum<std::int64_t>(64 * read_lines<Panels> / (strips * fetched_lines<Panels>)+1, 64);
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
                                          turn_steps* step,   strip_rows,
                                          tile_panels,        sizeof(Left),
                                          unsigned_offset,    prepare_left,
                                          sum_left,           multiply_in_registers,
                                          subtract_multiples, round_left,
                                          multiply_rounded};
#endif

}  // namespace tsrun::cpu::TSRUN_ISA

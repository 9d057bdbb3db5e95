#include "kernels/cpu/simd/dot.h"
#include "kernels/cpu/simd/elements.h"

// Exact products of 8-bit integers in Intel's tile registers. Tiles 0 to 3 are sums [2, 2], 4 and 5
// are left rows, and 6 and 7 are panels. Each has 16 rows of 64 bytes.

namespace tsrun::cpu::TSRUN_ISA {

#if defined(__AMX_INT8__)
namespace {

constexpr std::int64_t tile_rows = 16;
constexpr std::int64_t row_bytes = 64;
constexpr std::int64_t tile_bytes = tile_rows * row_bytes;

struct alignas(64) TileConfiguration {
  std::uint8_t palette = 1;
  std::uint8_t reserved[15] = {};
  std::uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
  std::uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};

/// GCC's intrinsics do not tell it that tiles read memory.
inline void publish_memory() { asm volatile("" ::: "memory"); }

/// Some lines to fetch with each step of depth.
struct Upcoming {
  const std::byte* next;
  std::int64_t lines;

  void fetch() {
    for (std::int64_t i = 0; i < lines; ++i, next += 64) __builtin_prefetch(next, 0, 2);
  }
};

template <bool HasTwoStrips, bool HasTwoPanels>
void multiply_tiles(const PanelProduct& product, std::int64_t row, std::int64_t panel,
                    const Ints* initial, Upcoming& upcoming) {
  const std::int64_t panel_bytes = product.format.panel_bytes();
  const std::int64_t left_stride = product.left_stride;
  const std::byte* left = product.left + row * left_stride;
  const std::byte* right = product.panels + panel * panel_bytes;
  const std::byte* const end = right + panel_bytes;
  fetch_results(product, row, minimum(2 * tile_rows, product.rows - row), panel,
                HasTwoPanels ? 2 : 1);
  _tile_loadd(0, initial, 0);
  if constexpr (HasTwoPanels) _tile_loadd(1, initial + 1, 0);
  if constexpr (HasTwoStrips) _tile_loadd(2, initial, 0);
  if constexpr (HasTwoStrips && HasTwoPanels) _tile_loadd(3, initial + 1, 0);
  for (right += product.format.codes_offset(); right != end;
       right += tile_bytes, left += row_bytes) {
    _tile_loadd(4, left, left_stride);
    _tile_loadd(6, right, row_bytes);
    _tile_dpbusd(0, 4, 6);
    if constexpr (HasTwoPanels) {
      _tile_loadd(7, right + panel_bytes, row_bytes);
      _tile_dpbusd(1, 4, 7);
    }
    if constexpr (HasTwoStrips) {
      _tile_loadd(5, left + tile_rows * left_stride, left_stride);
      _tile_dpbusd(2, 5, 6);
      if constexpr (HasTwoPanels) _tile_dpbusd(3, 5, 7);
    }
    upcoming.fetch();
  }
  const std::int64_t stride = product.sums_stride * 4;
  std::byte* sums = static_cast<std::byte*>(product.sums) + row * stride + panel * row_bytes;
  _tile_stored(0, sums, stride);
  if constexpr (HasTwoPanels) _tile_stored(1, sums + row_bytes, stride);
  if constexpr (HasTwoStrips) _tile_stored(2, sums + tile_rows * stride, stride);
  if constexpr (HasTwoStrips && HasTwoPanels)
    _tile_stored(3, sums + tile_rows * stride + row_bytes, stride);
}

template <bool HasTwoPanels>
void multiply_columns(const PanelProduct& product, std::int64_t panel, std::int32_t left_zero) {
  const std::int64_t panel_bytes = product.format.panel_bytes();
  const std::byte* panels = product.panels + panel * panel_bytes;
  const Ints initial[2] = {initial_sums(panels, left_zero),
                           initial_sums(panels + (HasTwoPanels ? panel_bytes : 0), left_zero)};
  publish_memory();
  const std::int64_t passes = (product.rows + 2 * tile_rows - 1) / (2 * tile_rows);
  Upcoming upcoming = {panels + 2 * panel_bytes, (2 * tile_rows + passes - 1) / passes};
  std::int64_t row = 0;
  for (; row + tile_rows < product.rows; row += 2 * tile_rows)
    multiply_tiles<true, HasTwoPanels>(product, row, panel, initial, upcoming);
  if (row < product.rows)
    multiply_tiles<false, HasTwoPanels>(product, row, panel, initial, upcoming);
  publish_memory();
}

}  // namespace

void multiply_in_amx(const PanelProduct& product, std::int32_t left_zero) {
  // So few rows wait for memory either way.
  if (product.rows < 4) return multiply_in_registers(product, left_zero);
  static constexpr TileConfiguration configuration;
  // _tile_loadconfig() tells GCC 12 of only the first 8 bytes, and it drops the others.
  asm volatile("ldtilecfg %0" ::"m"(configuration) : "memory");
  std::int64_t panel = 0;
  for (; panel + 2 <= product.panel_count; panel += 2)
    multiply_columns<true>(product, panel, left_zero);
  if (panel < product.panel_count) multiply_columns<false>(product, panel, left_zero);
  _tile_release();
}
#endif

}  // namespace tsrun::cpu::TSRUN_ISA

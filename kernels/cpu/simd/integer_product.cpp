#include "kernels/cpu/kernel_set.h"
#include "kernels/cpu/simd/small_rows.h"

// Exact products of 8-bit integers. Without an instruction for bytes, the left rows are SmallRows.

namespace tsrun::cpu::TSRUN_ISA {
namespace {

constexpr int byte_strip_rows = has_byte_dot ? 6 : 4;
constexpr int tile_panels = vector_registers / 8;
constexpr int turn_depth = SmallRows::group;  ///< Of one turn of the loop.
constexpr int turn_bytes = turn_depth * lanes<float>;

/// Where a tile's operands and sums start.
struct ByteCorner {
  const std::byte* left;
  const std::byte* panels;
  std::int32_t* sums;
  const std::byte* upcoming;  ///< What to prefetch, and how far to move on with each line.
  std::int64_t upcoming_step;
  bool has_upper_digits = false;  ///< Those count 16 times, and add to the sums.
};

/// How many lines a turn of the loop reads, and how many it asks for. Few rows wait for memory.
template <int Panels>
constexpr int read_lines = (Panels * turn_bytes + 63) / 64;
template <int Panels, int Rows = byte_strip_rows>
constexpr int fetched_lines = Rows < byte_strip_rows ? read_lines<Panels>
                                                     : (read_lines<Panels> + 3) / 4;

template <int Rows, int Panels>
class ByteTile {
 public:
  [[gnu::always_inline]] ByteTile(const PanelProduct& product, const std::byte* panels,
                                  std::int32_t left_zero)
      : left_stride_(product.left_stride), panel_bytes_(product.format.panel_bytes()) {
#pragma GCC unroll 32
    for (int i = 0; i < Rows * Panels; ++i)
      sums_[i] = initial_sums(panels + i % Panels * panel_bytes_, left_zero);
  }

  /// Four depths.
  [[gnu::always_inline]] void add_bytes(const std::byte* left, const std::byte* right) {
#pragma GCC unroll 32
    for (int i = 0; i < Rows * Panels; ++i)
      sums_[i] = dot_bytes(sums_[i], splat_word(left + i / Panels * left_stride_),
                           load_as<Ints>(right + i % Panels * panel_bytes_));
  }

  /// Eight depths.
  template <bool SignedCodes>
  [[gnu::always_inline]] void add_small(const std::byte* left, const std::byte* right,
                                        Shorts weight) {
#pragma GCC unroll 32
    for (int i = 0; i < Rows * Panels; ++i) {
      const std::byte* row = left + i / Panels * left_stride_;
      const std::byte* codes = right + i % Panels * panel_bytes_;
      const Shorts four =
          dot_with_codes<SignedCodes>(splat_word(row), load_as<Ints>(codes)) +
          dot_with_codes<SignedCodes>(splat_word(row + 4), load_as<Ints>(codes + vector_bytes));
      sums_[i] = plus(sums_[i], dot_pairs(four, weight));
      settle(sums_[i]);
    }
  }

  /// `at.left` is now the end of the first row.
  [[gnu::always_inline]] void write(const ByteCorner& at, std::int64_t stride) const {
#pragma GCC unroll 32
    for (int i = 0; i < Rows * Panels; ++i) {
      std::int32_t* to = at.sums + i / Panels * stride + i % Panels * lanes<float>;
      const Ints more = has_byte_dot          ? Ints{}
                        : at.has_upper_digits ? load(to)
                                              : splat_word(at.left + i / Panels * left_stride_);
      store(to, plus(sums_[i], more));
    }
  }

 private:
  std::int64_t left_stride_;
  std::int64_t panel_bytes_;
  Ints sums_[Rows * Panels];
};

/// Makes a tile of `rows`, which are at most `Rows`.
template <bool SignedCodes, int Panels, int Rows = byte_strip_rows>
[[gnu::noinline, gnu::flatten]] void multiply_tile(const PanelProduct& product,
                                                   const ByteCorner& corner, int rows,
                                                   std::int32_t left_zero) {
  if constexpr (Rows > 1) {
    if (rows < Rows)
      return multiply_tile<SignedCodes, Panels, Rows - 1>(product, corner, rows, left_zero);
  }
  ByteCorner at = corner;
  ByteTile<Rows, Panels> tile(product, at.panels, at.has_upper_digits ? 0 : left_zero);
  const Shorts weight = splat<std::int16_t>(at.has_upper_digits ? 16 : 1);
  const std::byte* right = at.panels + product.format.codes_offset();
  const std::byte* const end = at.panels + product.format.panel_bytes();
  do {
    if constexpr (has_byte_dot) {
      tile.add_bytes(at.left, right);
      tile.add_bytes(at.left + 4, right + vector_bytes);
    } else {
      tile.template add_small<SignedCodes>(at.left, right, weight);
    }
    for (int i = 0; i < fetched_lines<Panels, Rows>; ++i)
      __builtin_prefetch(at.upcoming += at.upcoming_step, 0, 2);
    at.left += turn_depth;
  } while ((right += turn_bytes) != end);
  tile.write(at, product.sums_stride);
}

SmallRows small_rows(const PanelProduct& product) {
  return {const_cast<std::byte*>(product.left), product.left_stride, product.rows};
}

/// The panels stay in the cache while the rows pass. Each strip fetches its share of the next ones.
template <bool SignedCodes, int Panels>
void multiply_panels(const PanelProduct& product, std::int64_t first, std::int32_t left_zero) {
  const std::int64_t bytes = Panels * product.format.panel_bytes();
  const std::int64_t strips = (product.rows + byte_strip_rows - 1) / byte_strip_rows;
  const std::byte* panels = product.panels + first * product.format.panel_bytes();
  const std::int64_t upcoming_step =
      minimum<std::int64_t>(64 * read_lines<Panels> / (strips * fetched_lines<Panels>)+1, 64);
  const bool is_split = !has_byte_dot && small_rows(product).outlier_count() == SmallRows::is_split;
  for (std::int64_t strip = 0, row = 0; strip < strips; ++strip) {
    // A strip of a row or two would wait for its loads, so it shares the rows of the one before.
    const std::int64_t rest = product.rows - row;
    const int rows =
        minimum<std::int64_t>(strip + 2 == strips ? (rest + 1) / 2 : rest, byte_strip_rows);
    ByteCorner at = {
        product.left + row * product.left_stride, panels,
        static_cast<std::int32_t*>(product.sums) + row * product.sums_stride + first * lanes<float>,
        panels + bytes + strip * (bytes / strips), upcoming_step};
    fetch_results(product, row, rows, first, Panels);
    multiply_tile<SignedCodes, Panels>(product, at, rows, left_zero);
    at.left += product.rows * product.left_stride;
    at.has_upper_digits = true;
    if (is_split) multiply_tile<SignedCodes, Panels>(product, at, rows, left_zero);
    row += rows;
  }
}

void subtract_multiples(std::int32_t* __restrict sums, const std::int32_t* zeros,
                        std::int32_t factor, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i)
    sums[i] = static_cast<std::int32_t>(sums[i] - static_cast<std::uint32_t>(zeros[i]) * factor);
}

void prepare_left(std::byte* out, std::int64_t stride, const ByteRows& rows,
                  [[maybe_unused]] DType codes) {
  if constexpr (!has_byte_dot) {
    const SmallRows small = {out, stride, rows.rows};
    return codes == DType::Int8 ? RowShrinker<true>(small, rows).run()
                                : RowShrinker<false>(small, rows).run();
  }
  const auto flipped = static_cast<std::uint8_t>(rows.offset ^ unsigned_offset);
  for (std::int64_t row = 0, depth = rows.depth; row < rows.rows; ++row) {
    const std::uint8_t* __restrict from = rows.first + row * rows.stride;
    auto* __restrict to = reinterpret_cast<std::uint8_t*>(out + row * stride);
    for (std::int64_t i = 0; i < depth; ++i) to[i] = from[i] ^ flipped;
  }
}

std::int32_t sum_left(const std::uint8_t* in, std::int64_t count, int offset) {
  const Ints flipped = splat(offset != 0 ? static_cast<std::int32_t>(0x80808080) : 0);
  Ints sums{};
  for (; count >= vector_bytes; count -= vector_bytes, in += vector_bytes) {
    const Ints bytes = load_as<Ints>(in) ^ flipped;
    sums += dot_pairs(dot_byte_pairs(bytes, splat(0x01010101)), splat<std::int16_t>(1));
  }
  std::uint32_t sum = across_lanes(bits_as<Words>(sums), [](auto a, auto b) { return a + b; });
  for (std::int64_t i = 0; i < count; ++i) sum += in[i] ^ offset;
  return static_cast<std::int32_t>(sum);
}

template <bool SignedCodes>
void multiply_all(const PanelProduct& product, std::int32_t left_zero) {
  left_zero -= has_byte_dot ? unsigned_offset : centre_for<SignedCodes>(left_zero);
  std::int64_t panel = 0;
  for (; panel + tile_panels <= product.panel_count; panel += tile_panels)
    multiply_panels<SignedCodes, tile_panels>(product, panel, left_zero);
  if constexpr (tile_panels > 2) {
    for (; panel + 2 <= product.panel_count; panel += 2)
      multiply_panels<SignedCodes, 2>(product, panel, left_zero);
  }
  if (panel < product.panel_count) multiply_panels<SignedCodes, 1>(product, panel, left_zero);
  if constexpr (!has_byte_dot) {
    for (panel = 0; panel + 8 <= product.panel_count; panel += 8)
      add_outliers<SignedCodes, 8>(product, small_rows(product), panel);
    for (; panel < product.panel_count; ++panel)
      add_outliers<SignedCodes, 1>(product, small_rows(product), panel);
  }
}

}  // namespace

void multiply_in_registers(const PanelProduct& product, std::int32_t left_zero) {
  if constexpr (!has_byte_dot) {
    if (product.format.dtype == DType::UInt8) return multiply_all<false>(product, left_zero);
  }
  multiply_all<true>(product, left_zero);
}

constinit const DotKernels dot_kernels = {
    .lanes = lanes<float>,
#if defined(__AMX_INT8__)
    .depth_multiple = 64,
    .strip_rows = 16,
#else
    .depth_multiple = turn_depth,
    .strip_rows = byte_strip_rows,
#endif
    .tile_panels = tile_panels,
    .codes = has_byte_dot ? DType::Int8 : DType::UInt8,
    .left = !has_byte_dot          ? DType::Bool
            : unsigned_offset == 0 ? DType::UInt8
                                   : DType::Int8,
    .left_room = has_byte_dot ? 1 : SmallRows::room,
    .prepare_left = prepare_left,
    .sum_left = sum_left,
#if defined(__AMX_INT8__)
    .multiply_integers = multiply_in_amx,
#else
    .multiply_integers = multiply_in_registers,
#endif
    .subtract_multiples = subtract_multiples,
    .round_left = round_left,
    .multiply_rounded = multiply_rounded,
    .winograd = has_byte_dot ? nullptr : &integer_winograd_kernels};

}  // namespace tsrun::cpu::TSRUN_ISA

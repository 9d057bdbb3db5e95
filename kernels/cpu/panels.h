#pragma once

#include <cstddef>
#include <cstdint>

#include "core/dtype.h"

// A right operand of 4, 8 or 16 bits, rearranged for the kernels but no wider than it was stored.

namespace tsrun::cpu {

/// A panel is one vector's worth of columns, for the whole depth. It is a row of records, one for
/// each block of depths: a header, then the codes as [depth / step, column, step], then zero
/// points. A step is 32 bits of codes, or one 16-bit float.
///
/// | product | header of a record, for each column | codes |
/// | --- | --- | --- |
/// | of integers | the int32 sum of its codes; then its int32 zero point | see DotKernels |
/// | with scales | its float32 scale | unsigned, or small floats |
/// | of 16-bit floats | none | as they are |
///
/// Byte i of eight 4-bit codes has code i in its low half, and code 4 + i in its high half.
struct PanelFormat {
  DType dtype;  ///< UInt8 or Int8 for codes, as above; or a float of 8 or 16 bits.
  int bits;
  int lanes;
  std::int64_t block;
  std::int64_t records;
  int header_bytes;  ///< For each column.
  int zero_bytes;    ///< 1 for uint8, 4 for float32, or 0 if all zero points are `zero`.
  float zero;

  [[gnu::always_inline]] std::int64_t codes_offset() const { return header_bytes * lanes; }
  [[gnu::always_inline]] std::int64_t zeros_offset() const {
    return codes_offset() + block * bits / 8 * lanes;
  }
  [[gnu::always_inline]] std::int64_t record_bytes() const {
    return zeros_offset() + zero_bytes * lanes;
  }
  [[gnu::always_inline]] std::int64_t panel_bytes() const { return records * record_bytes(); }
};

/// Some rows times some panels. The sums are 4 bytes each, and have room for whole panels and
/// whole strips.
struct PanelProduct {
  PanelFormat format;
  const std::byte* panels;
  std::int64_t panel_count;

  const std::byte* left;
  std::int64_t left_stride;  ///< In bytes.
  std::int64_t rows;

  void* sums;
  std::int64_t sums_stride;  ///< In elements.

  /// Optional: where an epilogue will put what it makes of the sums, to be fetched meanwhile.
  const std::byte* results = nullptr;
  std::int64_t results_stride = 0;  ///< In bytes.
  std::int64_t result_bytes = 0;
};

/// Rows of 8-bit integers, each of which is contiguous.
struct ByteRows {
  const std::uint8_t* first;
  std::int64_t stride;
  std::int64_t rows;
  std::int64_t depth;
  int offset;  ///< 0, or 128 for signed ones. All else is about the elements with this added.
  int zero;
};

/// A group of left elements, rounded to 8 bits under one scale.
struct RoundedGroup {
  static constexpr int size = 32;

  std::int8_t codes[size];  // NOLINT(*-c-arrays): simd/ can use no function of std::array
  float scale;
  float sum;  ///< Of the codes.
};

/// The 16 planes of Winograd's F(2x2, 3x3), in 16-bit integers. See integer_winograd.h.
struct IntegerTiles {
  std::int16_t* images;  ///< [plane, tile, channel]
  std::int64_t plane_stride;
  std::int64_t count;
  std::int64_t channels;  ///< A multiple of 16.
};

struct IntegerWinogradKernels {
  int panel_columns;
  /// From 4x4 pixels of bytes, which are as in ByteRows.
  void (*transform)(const IntegerTiles& tiles, std::int64_t tile, const std::uint8_t* const* pixels,
                    int offset, int zero);
  /// One panel [plane, channel / 2, column, 2] of the filter gives `sums` [plane, tile, column].
  void (*multiply)(std::int32_t* sums, const IntegerTiles& tiles, const std::int16_t* filter);
  /// Makes two lines of results from `count` tiles that lie side by side.
  void (*finish)(std::int32_t* results, std::int64_t line_stride, std::int64_t pixel_stride,
                 const std::int32_t* sums, std::int64_t plane_stride, std::int64_t count);
};

/// The loops that gain from a processor's dot-product instructions.
struct DotKernels {
  int lanes;
  int depth_multiple;  ///< What the depth of an integer product is padded to.
  int strip_rows;
  int tile_panels;  ///< How many panels share one pass over the left rows.
  /// The best for left rows around any zero point: Int8, or UInt8 for the same plus 128. Int8 is
  /// always taken. A header is about those.
  DType codes;
  DType left;     ///< Rows of this dtype need only be copied. Bool if there is none.
  int left_room;  ///< How many strides of memory a prepared row takes.

  /// `stride` is a multiple of 64, and at least 64 more than the depth.
  void (*prepare_left)(std::byte* out, std::int64_t stride, const ByteRows& rows, DType codes);
  std::int32_t (*sum_left)(const std::uint8_t* in, std::int64_t count, int offset);
  /// The exact sums of (left - `left_zero`) * code. `rows` go to multiples of `strip_rows` in
  /// memory.
  void (*multiply_integers)(const PanelProduct& product, std::int32_t left_zero);

  /// Takes `factor` times `zeros` from `sums`, and wraps.
  void (*subtract_multiples)(std::int32_t* sums, const std::int32_t* zeros, std::int32_t factor,
                             std::int64_t count);

  /// Makes every `stride`th group from `out` on.
  void (*round_left)(RoundedGroup* out, std::int64_t stride, const float* in, std::int64_t groups);
  /// The left operand is [group, row].
  void (*multiply_rounded)(const PanelProduct& product);

  const IntegerWinogradKernels* winograd;  ///< Null where bytes are multiplied faster than that.
};

/// The loops that make float32 of the codes.
struct DecodeKernels {
  int lanes;
  /// Writes `depth` rows from `first` on, a multiple of 8, as the panels of MultiplyKernels. It
  /// rounds `depth` up to a multiple of 8, here and in their size.
  void (*decode)(float* out, const PanelProduct& product, std::int64_t first, std::int64_t depth);
  /// For one float32 row. The bits are those that MultiplyKernels make in chains of `chain_depth`.
  void (*multiply_row)(const PanelProduct& product, std::int64_t depth, std::int64_t chain_depth);
};

}  // namespace tsrun::cpu

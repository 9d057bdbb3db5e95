#pragma once

#include <cstdint>

#include "kernels/cpu/attention_task.h"
#include "kernels/scalar.h"
#include "kernels/window_geometry.h"

// float32 loops that do the work of several, in the instruction set that isa.h chose.

namespace tsrun::cpu {

/// Where the elements of a block [rows, columns] are.
struct BlockOperand {
  const void* values = nullptr;
  std::int64_t row_stride = 0;
  bool is_repeated = false;  ///< A row is one value. Otherwise it is contiguous.
};

/// One step of a chain: a function of the value so far and, perhaps, an operand.
struct Link {
  Scalar function;
  bool is_swapped = false;         ///< The operand comes first.
  BlockOperand operand;            ///< Without values, it is the value so far.
  DType through = DType::Float32;  ///< For Cast, which goes to this and back.
};

/// Whether a Link can have that function.
constexpr bool can_link(Scalar function) {
  using enum Scalar;
  return function == Add || function == Subtract || function == Multiply || function == Divide ||
         function == Maximum || function == Minimum || function == Negate || function == Abs ||
         function == Round;
}

/// Whether a chain can end in that dtype, or pass through it.
constexpr bool can_narrow_to(DType dtype) { return is_byte(dtype) || is_half(dtype); }

constexpr bool can_start_from(DType dtype) { return can_narrow_to(dtype) || dtype == DType::Int32; }

struct Chain {
  BlockOperand first;
  DType first_dtype;  ///< If it is not float32, `first` is contiguous and has that.
  const Link* links;
  std::int64_t link_count;
  void* result;  ///< May be one of the operands.
  DType result_dtype;
  std::int64_t result_row_stride;
  std::int64_t rows;
  std::int64_t columns;
};

/// Consecutive windows, counted through the batch.
struct WindowRun {
  const WindowGeometry* geometry;
  const float* images;
  std::int64_t first;
  std::int64_t count;
};

/// A matrix for each of the 16 places in a tile of Winograd's convolution.
struct Planes {
  float* values;
  std::int64_t stride;
  std::int64_t row_stride;
};

/// A block [lines, pixels, columns] of results, of one line or two.
struct ResultLines {
  float* values;
  std::int64_t line_stride;
  std::int64_t pixel_stride;
  std::int64_t lines;
  std::int64_t pixels;
  std::int64_t columns;
};

inline constexpr std::int64_t most_winograd_channels = 1024;
/// How much larger the transformed sums may be than the terms of the plain sum together. Rounding
/// errors grow in the same ratio.
inline constexpr float most_winograd_growth = 256;

struct FloatLoops {
  /// Keeps the value in registers from link to link. The bits are those of the separate loops.
  void (*chain)(const Chain& chain);
  /// Of each row. `out` does not overlap `in`.
  void (*softmax)(float* out, const float* in, std::int64_t rows, std::int64_t columns);
  void (*attend)(const AttentionTask& task);
  /// Copies `depth` elements of each window [height, width, channels], from `first_depth` on, with
  /// zeros for the padding.
  void (*copy_windows)(float* out, const WindowRun& run, std::int64_t first_depth,
                       std::int64_t depth);
  /// For each window and channel, the sum of its products with `filter` [height, width, channels].
  void (*depthwise)(float* out, const WindowRun& run, const float* filter);
  void (*max_pool)(float* out, const WindowRun& run);

  /// From a filter [3, 3, channels, columns] to planes [channels, columns].
  void (*winograd_filter)(Planes out, const float* filter, std::int64_t row_stride,
                          std::int64_t channels, std::int64_t columns);
  /// From windows of 4x4 pixels to planes [tiles, channels].
  void (*winograd_images)(Planes out, const WindowRun& tiles);
  /// From planes [tiles, columns] of tiles that lie side by side, of at most 64 columns. The first
  /// plane is replaced by each tile's largest magnitude over most_winograd_growth, or by NaN if a
  /// result may not be finite. One that does not reach that sets its column's bit in `doubts`
  /// [tiles, 2, 2].
  void (*winograd_results)(const ResultLines& out, Planes sums, std::uint64_t* doubts);
};

const FloatLoops& float_loops();

}  // namespace tsrun::cpu

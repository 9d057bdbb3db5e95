#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/dtype.h"
#include "kernels/scalar.h"

// SIMD loops over blocks of elements, in the instruction set that isa.h chose. Pointers need only
// be aligned to their element, and no loop touches memory past the elements it is given.

namespace tsrun::cpu {

/// out[i] = f(a[i], b[i], c[i]) for i < count; operands that f lacks are ignored. `out` overlaps
/// no operand. An element's result depends on neither its position nor its neighbours.
using MapLoop = Fault (*)(void* out, const void* a, const void* b, const void* c,
                          std::size_t count);

/// Null if `function` does not take `operand`. For Select, `operand` is the dtype of the choices.
/// `result` matters only to Cast.
MapLoop find_map_loop(Scalar function, DType operand, DType result);

/// A reduction in steps. Each result has a state, wide enough that long sums stay accurate:
/// that of a sum of floats is one double.
/// A state's bits depend only on the elements it absorbed and on how they were cut into calls.
struct ReduceLoops {
  std::size_t state_bytes;
  void (*start)(void* states, std::size_t count);
  /// State r absorbs row r of the row-major `tile`. `first` is the position of column 0 in the
  /// whole reduction.
  void (*absorb_rows)(void* states, const void* tile, std::size_t rows, std::size_t columns,
                      std::int64_t first);
  /// State c absorbs column c, from the top down. `first` is the position of row 0.
  void (*absorb_columns)(void* states, const void* tile, std::size_t rows, std::size_t columns,
                         std::size_t row_stride, std::int64_t first);
  /// State i absorbs later[i], which covers elements that come after its own.
  void (*merge)(void* states, const void* later, std::size_t count);
  void (*finish)(void* out, const void* states, std::size_t count);
};

/// Null if `reduction` does not take `operand`.
const ReduceLoops* find_reduce_loops(Reduction reduction, DType operand);

/// Copies a box of `extents.size()` axes (none is one element; no extent is 0). Strides count
/// elements and may be negative; those of `from` may be 0. `element_bytes` is 1, 2, 4 or 8.
void copy_box(void* to, const std::int64_t* to_strides, const void* from,
              const std::int64_t* from_strides, std::span<const std::int64_t> extents,
              std::size_t element_bytes);

}  // namespace tsrun::cpu

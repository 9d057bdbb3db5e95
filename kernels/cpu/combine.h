#pragma once

#include <cstdint>

#include "core/dtype.h"
#include "kernels/scalar.h"

namespace tsrun::cpu {

/// Loops that take elements in one after another, where a MapLoop may not work in place.
struct CombineLoops {
  /// totals[i] takes in values[i], for i < count.
  void (*into)(void* totals, const void* values, std::int64_t count);
  /// out[i] is values[0] to values[i] combined.
  void (*running)(void* out, const void* values, std::int64_t count);
};

/// For Sum, Product, Max and Min, of the dtypes that they take.
CombineLoops find_combine_loops(Reduction reduction, DType dtype);

}  // namespace tsrun::cpu

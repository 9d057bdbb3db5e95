#pragma once

#include "ir/value.h"

// Casts from and to the dtypes of core/small_types.h, spelt out in ops on their bytes.

namespace tsrun {

/// The same bytes, from a small dtype to the one that it is held as, or back.
Value with_dtype(Value x, DType dtype);

/// As float32.
Value decode_small_floats(Value codes);

/// Rounds float32 or float64. What is too large becomes the largest number if it `saturates`, and
/// otherwise infinity or NaN.
Value encode_small_floats(Value x, DType dtype, bool saturates);

/// The algebra's cast(), where either dtype is small.
Value cast_small(Value x, DType dtype, bool saturates = true);

}  // namespace tsrun

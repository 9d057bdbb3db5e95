#pragma once

#include "ir/builder.h"

namespace tsrun {

/// cast(), which here also reads and writes numbers as text.
Value cast_any(Value x, DType dtype);

}  // namespace tsrun

#pragma once

#include "ops/call.h"

namespace tsrun {

/// The int64 coordinates [count, rank] of the true elements of `mask`, in row-major order.
Value true_coordinates(Value mask);

}  // namespace tsrun

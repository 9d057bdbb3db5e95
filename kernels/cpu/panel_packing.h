#pragma once

#include "kernels/cpu/panels.h"
#include "kernels/cpu/stored_matmul.h"

namespace tsrun::cpu {

/// What makes a stored code one of the format's: 0, or half of their range.
int code_shift(const StoredShape& shape);

/// Writes some panels of the right matrix that has number `index` in a batch of that shape.
void pack_panels(std::byte* out, const PanelFormat& format, const StoredShape& shape,
                 const StoredRight& right, const Ints& batch, std::int64_t index, Range panels);

}  // namespace tsrun::cpu

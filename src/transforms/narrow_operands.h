#pragma once

#include "ir/program.h"

namespace tsrun {

/// Puts off the widening of 16-bit floats and of codes until just before the product or after the
/// gather that uses them, so that a kernel can read them as they are stored. On the host, a product
/// of two dequantised operands becomes one of integers. `is_on_host` is empty or has an entry for
/// each origin.
Program keep_operands_narrow(Program program, const std::vector<bool>& is_on_host);

}  // namespace tsrun

#pragma once

#include "ir/program.h"

namespace tsrun {

/// Puts off the widening of 16-bit floats and of codes until just before the product or after the
/// gather that uses them, so that a kernel can read them as they are stored. A product of two
/// dequantised operands becomes one of integers. That changes last bits, so it is the same for all
/// devices.
Program keep_operands_narrow(Program program);

/// The same for gathers alone.
Program keep_tables_narrow(Program program);

}  // namespace tsrun

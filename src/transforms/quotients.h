#pragma once

#include "ir/program.h"

namespace tsrun {

/// Exporters spell GELU with erf(x / sqrt(2)). That division takes as long as erf itself, and a
/// multiplication is as accurate as erf is.
Program multiply_before_erf(Program program);

/// 1 / x, if the value is a quotient by a constant number x whose reciprocal float32 holds.
std::optional<double> reciprocal_of_divisor(const Program& program, ValueId quotient);

}  // namespace tsrun

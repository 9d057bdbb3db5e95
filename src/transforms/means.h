#pragma once

#include "ir/program.h"

namespace tsrun {

/// Whether it divides a float sum by the number of its terms.
bool is_mean(const Program& program, const Instruction& quotient);

/// The sum of finite floats can overflow where their mean does not. Where a sum is divided by its
/// count, this scales the terms and the count down by one power of two, which changes no rounding.
Program scale_means(Program program);

}  // namespace tsrun

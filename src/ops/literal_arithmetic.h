#pragma once

#include "ops/op.h"

namespace tsrun {

/// Arithmetic on literal numbers, done at full width as Python would, so that `x * (1 / 3)` and
/// `x / (2 * N)` suit any dtype of x. Empty for other ops and arguments, or for a division
/// by zero. Throws on an overflow.
std::optional<Literal> fold_literals(const Op& op, const std::vector<Datum>& arguments);

}  // namespace tsrun

#pragma once

#include "ops/op.h"

namespace tsrun {

/// Arithmetic on literal numbers, done at full width as Python would, so that `x * (1 / 3)` and
/// `x / (2 * N)` suit any dtype of x. Empty for other ops and arguments, or for a division
/// by zero. Throws on an overflow.
std::optional<Literal> fold_literals(const Op& op, const std::vector<Datum>& arguments);

/// Whether it is such arithmetic, with a bare size among the numbers.
bool is_size_arithmetic(const Op& op, const std::vector<Datum>& arguments);

/// Its result, which is again a bare number.
Datum compute_with_sizes(Builder& builder, const Op& op, const std::vector<Datum>& arguments);

}  // namespace tsrun

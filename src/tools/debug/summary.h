#pragma once

#include "core/tensor.h"

namespace tsrun {

/// "min -1  max 2.5  mean 0.75  2 NaN", of the finite elements and then the others. Empty for
/// strings, and for fewer than two elements.
std::string range_of(const Tensor& tensor);

/// "[1.0, 2.5, -1.0, ...]": the first few elements, whatever the shape. A scalar has no brackets.
std::string leading_values(const Tensor& tensor, std::int64_t most = 6);

/// The type and both of these, on one line.
std::string summary_line(const Tensor& tensor);

}  // namespace tsrun

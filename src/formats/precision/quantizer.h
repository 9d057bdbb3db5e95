#pragma once

#include "formats/precision/weights.h"
#include "formats/translation.h"

namespace tsrun {

/// A formula for the weight that holds it in 8 or 4 bits. Its elements must be finite.
///
/// A matrix has a scale for each block along its depth. Anything else, such as the filters of a
/// convolution, has 8 bits and a scale for each output channel.
Expr quantized(const NodeWriter& writer, const ModelWeight& weight, int bits);

}  // namespace tsrun

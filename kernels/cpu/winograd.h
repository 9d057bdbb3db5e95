#pragma once

#include "kernels/cpu/matmul.h"

// Winograd's F(2x2, 3x3) makes a tile of four results with 16 products for each pair of channels,
// where the plain way takes 36. Its factors are 1 and 1/2, so it rounds about as well, and a result
// depends only on its own window. Larger tiles would save more, but have neither property.
//
// Within a window it multiplies pixels by weights that the plain sum never pairs, and those
// products must cancel. If one is huge or not finite, they swamp the result. Such results are found
// one by one, and made again in the plain way.

namespace tsrun::cpu {

/// Whether the product is a convolution that gains from it. The size of the batch has no say.
bool suits_winograd(const MatMulShape& shape);

/// The bits are the same at any batch size and number of threads.
std::unique_ptr<MatMul> prepare_winograd(const MatMulShape& shape, ThreadPool& pool);

}  // namespace tsrun::cpu

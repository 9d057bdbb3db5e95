#pragma once

#include "ir/algebra.h"

namespace tsrun {

/// The discrete Fourier transform of float32 or float64 [..., n, 2], for a fixed n of 1 or more. It
/// is made of small matrix products, so it runs on any device and has a gradient, and takes
/// O(n log n) steps for any n.
Value fourier_transform(Value x);
Value inverse_fourier_transform(Value x);

}  // namespace tsrun

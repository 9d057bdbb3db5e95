#pragma once

#include "schedule/kernel.h"

// Kernels with numbers in place of their Dims.

namespace tsrun {

/// At those sizes, where it must have points and terms. Its spaces are as simple as if the sizes
/// had been fixed, and each Size term is a literal.
BasicWork<std::int64_t> bind_sizes(const Kernel::Work& work, const Bindings& sizes);

/// `sizes`, with an estimate for each of `symbols` that it lacks.
Bindings with_estimates(Bindings sizes, const Symbols& symbols, const Bindings& usual = {});

/// Whether the largest operand is contiguous along a reduced axis rather than along a kept one.
bool reads_along_reduced_axes(const BasicReduceKernel<std::int64_t>& kernel);

}  // namespace tsrun

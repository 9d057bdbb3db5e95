#pragma once

#include "backends/opencl/kernel_source.h"

namespace tsrun::opencl {

/// Warpgroups wait for an operand whose lines do not start where a sector of the cache does, and
/// cannot take one whose runs are not aligned at all. If a product reads such an operand often
/// enough, this adds a pass that copies it to the scratch buffer. It gives the product that reads
/// the copies.
MatMulKernel with_aligned_operands(MatMulKernel kernel, KernelWriter& writer);

}  // namespace tsrun::opencl

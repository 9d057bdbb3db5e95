#pragma once

#include "schedule/region_builder.h"

namespace tsrun {

/// Whether the host's kernel for a prim::MatMul reads its right operand as it is stored. Its
/// epilogue may then have any dtype. `root` is what the kernel writes.
bool has_encoding(const FusionState& state, ValueId product, ValueId root);

MatMulKernel matmul_kernel(FusionState& state, Kernel& kernel, ValueId product, Region epilogue);

}  // namespace tsrun

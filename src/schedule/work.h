#pragma once

#include "schedule/kernel.h"

namespace tsrun {

/// What a kernel has to do, however it goes about it.
struct Work {
  double flops = 0;
  double bytes = 0;               ///< Each input read once, and the result written once.
  bool multiplies_bytes = false;  ///< Its products are of 8-bit integers.
};

Work work_of(const Program& program, const Kernel& kernel, const Bindings& sizes);

}  // namespace tsrun

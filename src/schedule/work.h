#pragma once

#include "schedule/kernel.h"

namespace tsrun {

/// What a kernel has to do, however it goes about it.
struct Work {
  /// Those of its products, since a device may multiply narrow ones faster.
  enum class Operands : std::uint8_t { Wide, Halves, Bytes };

  double flops = 0;
  double bytes = 0;  ///< Each input read once, and the result written once.
  Operands operands = Operands::Wide;
};

Work work_of(const Program& program, const Kernel& kernel, const Bindings& sizes);

}  // namespace tsrun

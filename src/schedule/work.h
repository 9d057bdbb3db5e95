#pragma once

#include "schedule/kernel.h"

namespace tsrun {

/// What a kernel has to do, however it goes about it.
struct Work {
  double flops = 0;
  double bytes = 0;  ///< Each input read once, and the result written once.
};

/// Two for each multiply-add of a product, and one for each other function of an element, be it a
/// sum or an exponential. A loop that stops by itself counts as one trip.
double flops_of(const Program& program, ValueId value);

Work work_of(const Program& program, const Kernel& kernel);

}  // namespace tsrun

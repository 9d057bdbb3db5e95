#pragma once

#include "backends/catalog.h"
#include "ir/program.h"

namespace tsrun {

struct AutomaticChoice {
  int device;
  std::string reason;
};

/// The CPU or the best GPU, whichever should finish `runs` runs first, counting the time to wake
/// the GPU and to compile for it. If no GPU could win, none is looked for.
AutomaticChoice choose_device(const Program& program, DeviceCatalog& devices, std::int64_t runs);

}  // namespace tsrun

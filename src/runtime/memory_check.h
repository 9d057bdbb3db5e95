#pragma once

#include "backends/catalog.h"
#include "schedule/schedule.h"

namespace tsrun {

/// Throws an Abort, which names the largest tensors, if a device has no room for its buffers.
void check_memory(const Program& program, const Schedule& schedule, DeviceCatalog& devices);

}  // namespace tsrun

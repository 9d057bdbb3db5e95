#pragma once

#include <map>

#include "backends/catalog.h"
#include "schedule/schedule.h"

namespace tsrun {

/// Throws an Abort, which names the largest tensors at these sizes, if a device cannot give the
/// further bytes that a plan `needs` of it.
void check_memory(const std::map<int, std::size_t>& needs, const Program& program,
                  const Schedule& schedule, const Bindings& sizes, DeviceCatalog& devices);

}  // namespace tsrun

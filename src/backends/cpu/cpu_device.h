#pragma once

#include "backends/device.h"

namespace tsrun {

std::unique_ptr<Device> make_cpu_device(const DeviceOptions& options);

}  // namespace tsrun

#pragma once

#include "backends/device.h"

namespace tsrun {

/// Best first. None if there is no ICD loader or no driver. A device is woken when first used.
std::vector<std::unique_ptr<Device>> find_opencl_devices(const DeviceOptions& options);

}  // namespace tsrun

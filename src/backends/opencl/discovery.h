#pragma once

#include "backends/device.h"
#include "backends/opencl/api.h"
#include "backends/opencl/limits.h"

namespace tsrun::opencl {

struct FoundDevice {
  cl_platform_id platform;
  cl_device_id id;
  DeviceInfo info;
  Limits limits;
  std::size_t largest_buffer;
  std::string build_options;
};

/// Every usable device of every platform, best first: discrete GPUs, other GPUs, accelerators,
/// then CPUs; and within each kind by compute units times clock rate.
std::vector<FoundDevice> discover_devices();

}  // namespace tsrun::opencl

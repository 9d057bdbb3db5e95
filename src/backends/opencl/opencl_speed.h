#pragma once

#include "backends/opencl/discovery.h"

namespace tsrun::opencl {

Speed measure_speed(const FoundDevice& device);

}  // namespace tsrun::opencl

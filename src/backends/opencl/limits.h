#pragma once

#include <cstdint>

#include "backends/device.h"

namespace tsrun::opencl {

/// What generated kernels must know of their device.
struct Limits {
  std::int64_t work_group_size = 256;
  std::int64_t local_bytes = 32768;
  std::int64_t compute_units = 1;
  TensorCores tensor_cores = TensorCores::Off;

  /// With its tensor cores, if it has any, put to that use.
  Limits with(TensorCores use) const {
    return {work_group_size, local_bytes, compute_units,
            tensor_cores == TensorCores::Off ? TensorCores::Off : use};
  }
};

}  // namespace tsrun::opencl

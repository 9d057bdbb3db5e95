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
  /// Hopper's: four warps multiply together, straight from 227 KB of local memory.
  bool has_warpgroups = false;
  /// PoCL gives wrong results if two branches of a kernel have barriers.
  bool has_barriers_in_branches = true;
  /// The work-groups of a launch can wait for the earlier ones, as on NVIDIA's GPUs.
  bool has_chains = false;

  /// With its tensor cores, if it has any, put to that use. Off leaves only portable kernels.
  Limits with(TensorCores use) const {
    Limits limits = *this;
    if (tensor_cores != TensorCores::Off) limits.tensor_cores = use;
    if (use == TensorCores::Off) limits.has_warpgroups = limits.has_chains = false;
    return limits;
  }
  /// A profile times each launch, so its kernels take no turns in one.
  Limits with(const DeviceOptions& options) const {
    Limits limits = with(options.tensor_cores);
    if (options.profile) limits.has_chains = false;
    return limits;
  }
};

}  // namespace tsrun::opencl

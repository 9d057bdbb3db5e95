#pragma once

#include "backends/opencl/kernel_library.h"
#include "backends/opencl/variant_launch.h"

namespace tsrun::opencl {

/// Makes a device's launches. Starting a driver's compiler is slow, so a launch that needs a new
/// variant only says so, and build() serves all that are waiting.
class Compiler {
 public:
  using Allocate = std::function<DeviceMemory(std::size_t bytes)>;

  Compiler(Queue& queue, const FoundDevice& device, const DeviceOptions& options,
           Allocate allocate_scratch);

  std::unique_ptr<Launch> launch_for(const Kernel& kernel);
  void build();
  const BuildCounts& counts() const { return library_.counts(); }

 private:
  class KernelLaunch;

  /// Gives those that must be written again.
  std::vector<KernelLaunch*> try_to_build(const std::vector<KernelLaunch*>& launches);
  DeviceMemory scratch_of(std::size_t bytes);

  Queue& queue_;
  Limits limits_;
  KernelLibrary library_;
  std::vector<KernelLaunch*> waiting_;
  Allocate allocate_scratch_;
  /// Kernels run one after the other, so they share it.
  std::weak_ptr<std::byte> scratch_;
  std::size_t scratch_bytes_ = 0;
};

}  // namespace tsrun::opencl

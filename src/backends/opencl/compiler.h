#pragma once

#include "backends/opencl/chain_launch.h"
#include "backends/opencl/kernel_library.h"

namespace tsrun::opencl {

/// Makes a device's launches. Starting a driver's compiler is slow, so a launch that needs a new
/// variant only says so, and build() serves all that are waiting.
class Compiler {
 public:
  using Allocate = std::function<DeviceMemory(std::size_t bytes)>;

  Compiler(Queue& queue, const FoundDevice& device, const DeviceOptions& options,
           Allocate allocate_scratch);

  ~Compiler() { queue_.drop_held(); }
  Compiler(const Compiler&) = delete;
  Compiler& operator=(const Compiler&) = delete;

  std::vector<std::unique_ptr<Launch>> launches_for(std::span<const Kernel* const> kernels);
  void build();
  const BuildCounts& counts() const { return library_.counts(); }

  // For its launches.
  void wait_for(ChainLaunch& launch);
  void stop_waiting(ChainLaunch& launch);
  DeviceMemory scratch_of(std::size_t bytes);

 private:
  /// Gives those that must be written again.
  std::vector<ChainLaunch*> try_to_build(const std::vector<ChainLaunch*>& launches);

  Queue& queue_;
  Limits limits_;
  KernelLibrary library_;
  std::vector<ChainLaunch*> waiting_;
  Allocate allocate_scratch_;
  /// Kernels run one after the other, so they share it.
  std::weak_ptr<std::byte> scratch_;
  std::size_t scratch_bytes_ = 0;
};

}  // namespace tsrun::opencl

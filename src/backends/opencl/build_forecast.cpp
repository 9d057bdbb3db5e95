#include "backends/opencl/build_forecast.h"

#include <utility>

#include "backends/opencl/chain_source.h"

namespace tsrun::opencl {

BuildForecast::BuildForecast(const DeviceOptions& options)
    : cache_(KernelCache::of_first_gpu(ProgramCache::from_environment())),
      limits_(cache_.limits().with(options)) {}

void BuildForecast::add(std::span<const Kernel> chain, const Bindings& sizes) {
  // Measured with NVIDIA's driver 580.
  constexpr double first_build_seconds = 0.3;
  constexpr double build_seconds = 0.05;
  for (const LaunchSource& launch : write_chain(chain, limits_, sizes).launches) {
    if (!seen_.insert(launch.source.text).second || cache_.program_with(launch.source)) continue;
    if (!std::exchange(is_building_, true))
      seconds_ += kernels_ == 0 ? first_build_seconds : build_seconds;
    seconds_ += launch.source.seconds_to_compile;
    ++kernels_;
  }
}

}  // namespace tsrun::opencl

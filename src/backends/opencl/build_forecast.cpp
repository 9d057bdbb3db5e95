#include "backends/opencl/build_forecast.h"

#include <utility>

#include "backends/opencl/bundle_source.h"

namespace tsrun::opencl {

BuildForecast::BuildForecast(TensorCores use)
    : cache_(KernelCache::of_first_gpu(ProgramCache::from_environment())),
      limits_(cache_.limits().with(use)) {}

void BuildForecast::add(std::span<const Kernel> bundle, const Bindings& sizes) {
  // Measured with NVIDIA's driver 580.
  constexpr double first_build_seconds = 0.3;
  constexpr double build_seconds = 0.05;
  for (const BundleVariant::Part& part : write_bundle(bundle, limits_, sizes).parts) {
    if (!seen_.insert(part.source.text).second || cache_.program_with(part.source)) continue;
    if (!std::exchange(is_building_, true))
      seconds_ += kernels_ == 0 ? first_build_seconds : build_seconds;
    seconds_ += part.source.seconds_to_compile();
    ++kernels_;
  }
}

}  // namespace tsrun::opencl

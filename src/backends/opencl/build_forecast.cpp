#include "backends/opencl/build_forecast.h"

#include <utility>

namespace tsrun::opencl {

BuildForecast::BuildForecast(TensorCores use)
    : cache_(KernelCache::of_first_gpu(ProgramCache::from_environment())),
      limits_(cache_.limits().with(use)) {}

void BuildForecast::add(const Kernel& kernel, const Bindings& sizes) {
  // Measured with NVIDIA's driver 580.
  constexpr double first_build_seconds = 0.3;
  constexpr double build_seconds = 0.05;
  constexpr double kernel_seconds = 0.06;
  constexpr double tiled_product_seconds = 0.4;
  if (sizes(count_points(*kernel.work)) <= 0 || sizes(count_terms(*kernel.work)) <= 0) return;
  const KernelSource source = write_variant(kernel, limits_, sizes).source;
  if (!seen_.insert(source.text).second || cache_.program_with(source)) return;
  if (!std::exchange(is_building_, true))
    seconds_ += kernels_ == 0 ? first_build_seconds : build_seconds;
  seconds_ += source.has_tiles ? tiled_product_seconds : kernel_seconds;
  ++kernels_;
}

}  // namespace tsrun::opencl

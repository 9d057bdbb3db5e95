#include "backends/opencl/build_time.h"

#include <algorithm>

#include "kernels/cpu/thread_pool.h"

namespace tsrun::opencl {
namespace {

// Measured with NVIDIA's driver 580.
constexpr double program_seconds = 0.3;
constexpr double kernel_seconds = 0.02;
constexpr double product_seconds = 0.5;

double build_seconds(std::span<const KernelSource* const> sources) {
  double seconds = 0;
  for (const KernelSource* source : sources) seconds += build_seconds(*source);
  return seconds;
}

}  // namespace

double build_seconds(const KernelSource& source) {
  return source.has_tiles ? product_seconds : kernel_seconds;
}

int build_threads(const DeviceOptions& options) {
  constexpr int most_threads = 16;
  return std::min(options.threads > 0 ? options.threads : cpu::available_threads(), most_threads);
}

std::vector<std::vector<const KernelSource*>> share_builds(std::vector<const KernelSource*> sources,
                                                           int threads) {
  // A program must have more to do than to start.
  const auto worthwhile = static_cast<int>(build_seconds(sources) / program_seconds) + 1;
  std::vector<std::vector<const KernelSource*>> programs(
      std::min({threads, worthwhile, static_cast<int>(sources.size())}));
  std::vector<double> seconds(programs.size());
  std::ranges::stable_sort(sources, std::greater(),
                           [](const KernelSource* source) { return build_seconds(*source); });
  for (const KernelSource* source : sources) {
    const auto shortest = std::ranges::min_element(seconds);
    programs[shortest - seconds.begin()].push_back(source);
    *shortest += build_seconds(*source);
  }
  return programs;
}

BuildForecast::BuildForecast(const DeviceOptions& options)
    : cache_(KernelCache::of_first_gpu(ProgramCache::from_environment())),
      limits_(cache_.limits().with(options.tensor_cores)),
      threads_(build_threads(options)) {}

void BuildForecast::add(const Kernel& kernel, const Bindings& sizes) {
  if (sizes(count_points(*kernel.work)) <= 0 || sizes(count_terms(*kernel.work)) <= 0) return;
  KernelSource source = write_variant(kernel, limits_, sizes).source;
  if (!seen_.insert(source.text).second || cache_.program_with(source)) return;
  missing_.push_back(std::move(source));
  ++kernels_;
}

void BuildForecast::end_build() {
  std::vector<const KernelSource*> sources;
  for (const KernelSource& source : missing_) sources.push_back(&source);
  double longest = 0;
  for (const auto& program : share_builds(sources, threads_))
    longest = std::max(longest, program_seconds + build_seconds(program));
  seconds_ += longest;
  missing_.clear();
}

}  // namespace tsrun::opencl

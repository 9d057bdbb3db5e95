#pragma once

#include <unordered_set>

#include "backends/opencl/kernel_cache.h"

namespace tsrun::opencl {

/// About how long a GPU's driver takes to compile it, within a program.
double build_seconds(const KernelSource& source);

/// Shares kernels among programs for that many threads to build at once, so that all end at about
/// the same time.
std::vector<std::vector<const KernelSource*>> share_builds(std::vector<const KernelSource*> sources,
                                                           int threads);

/// What the first GPU would have to compile for a job. It loads no driver.
class BuildForecast {
 public:
  explicit BuildForecast(const DeviceOptions& options);

  /// Counts the variant for those sizes, unless it is cached or has been counted.
  void add(const Kernel& kernel, const Bindings& sizes);
  /// What is added from now on is needed only later, and so takes another build.
  void end_build();

  std::int64_t kernels() const { return kernels_; }
  /// Of the builds that have ended.
  double seconds() const { return seconds_; }

 private:
  KernelCache cache_;
  Limits limits_;
  int threads_;
  std::unordered_set<std::string> seen_;
  std::vector<KernelSource> missing_;
  std::int64_t kernels_ = 0;
  double seconds_ = 0;
};

/// How many programs a GPU's driver is given at once.
int build_threads(const DeviceOptions& options);

}  // namespace tsrun::opencl

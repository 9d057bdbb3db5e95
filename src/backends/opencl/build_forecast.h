#pragma once

#include <unordered_set>

#include "backends/opencl/kernel_cache.h"

namespace tsrun::opencl {

/// What the first GPU would have to compile for a job. It loads no driver.
class BuildForecast {
 public:
  explicit BuildForecast(const DeviceOptions& options);

  /// Counts the variant for those sizes, unless it is cached or has been counted.
  void add(std::span<const Kernel> chain, const Bindings& sizes);
  /// What is added from now on is needed only later, and so takes another build.
  void end_build() { is_building_ = false; }

  const Limits& limits() const { return limits_; }
  std::int64_t kernels() const { return kernels_; }
  double seconds() const { return seconds_; }

 private:
  KernelCache cache_;
  Limits limits_;
  std::unordered_set<std::string> seen_;
  bool is_building_ = false;
  std::int64_t kernels_ = 0;
  double seconds_ = 0;
};

}  // namespace tsrun::opencl

#pragma once

#include "backends/opencl/discovery.h"
#include "backends/opencl/kernel_source.h"
#include "io/child_process.h"

namespace tsrun::opencl {

using Sources = std::vector<const KernelSource*>;

/// A driver builds one program at a time, whatever the threads. So a large build is shared with
/// other processes, which are this program with the argument `build_helper_flag`.
class BuildHelpers {
 public:
  /// There are none without an `executable`.
  BuildHelpers(const FoundDevice& device, std::string executable);

  /// Shares that should take about as long. The first is for this process.
  std::vector<Sources> share(Sources sources) const;
  /// Its output is the binary of a program with those.
  std::unique_ptr<ChildProcess> start(const Sources& sources) const;

 private:
  std::string executable_;
  std::string device_;
  std::size_t memory_bytes_;
};

inline constexpr std::string_view build_helper_flag = "--build-helper";

/// What a helper does, with the arguments that follow the flag. Gives its exit code.
int help_to_build(std::string_view device, std::string_view target);

}  // namespace tsrun::opencl

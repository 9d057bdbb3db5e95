#pragma once

#include "backends/opencl/discovery.h"
#include "backends/opencl/kernel_source.h"
#include "backends/opencl/program_cache.h"

namespace tsrun::opencl {

/// One device's compiled kernels on disk, each under its own text. Kernels that were built together
/// share a binary, so the entry of a kernel only names the program that has it.
class KernelCache {
 public:
  KernelCache(ProgramCache files, const FoundDevice& device);

  /// That of the first GPU, as the last process to compile for it left it. This loads no driver.
  /// If there was none, it has no kernels and the limits of a usual GPU.
  static KernelCache of_first_gpu(ProgramCache files);

  bool is_on() const { return files_.is_on(); }
  /// Those of the device.
  const Limits& limits() const { return limits_; }

  std::optional<std::string> program_with(const KernelSource& source) const;
  std::optional<std::string> binary_of(const std::string& program) const;
  void store(std::span<const KernelSource* const> sources, std::string_view binary) const;

 private:
  KernelCache(ProgramCache files, std::string identity, const Limits& limits)
      : files_(std::move(files)), identity_(std::move(identity)), limits_(limits) {}

  ProgramCache files_;
  std::string identity_;  ///< All that a binary depends on, beside the text of its kernels.
  Limits limits_;
  bool is_first_gpu_ = false;
};

}  // namespace tsrun::opencl

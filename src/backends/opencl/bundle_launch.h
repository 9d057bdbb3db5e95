#pragma once

#include <list>

#include "backends/opencl/bundle_source.h"
#include "backends/opencl/variant_launch.h"

namespace tsrun::opencl {

class Compiler;

/// A kernel, or a bundle of them, with the variants that its sizes have called for so far. The
/// kernels of a bundle are held back until the last has been asked to run.
class BundleLaunch : public std::enable_shared_from_this<BundleLaunch> {
 public:
  BundleLaunch(Compiler& compiler, Queue& queue, std::vector<Kernel> kernels);
  ~BundleLaunch();
  BundleLaunch(const BundleLaunch&) = delete;
  BundleLaunch& operator=(const BundleLaunch&) = delete;

  void resize(const Bindings& sizes);
  bool is_built() const { return current_ != nullptr; }
  void run(std::size_t member, std::span<std::byte* const> inputs, std::byte* output);

  /// The variant that it is waiting for.
  BundleVariant write(Limits limits) const;
  /// Only a compiled kernel tells how large its work-groups may be. False if it must be written
  /// again.
  bool take(BundleVariant variant,
            const std::function<cl_program(const KernelSource&)>& program_with);

  bool is_waiting = false;

 private:
  struct Built {
    std::vector<Guard> guards;
    std::vector<std::pair<VariantLaunch, std::vector<std::size_t>>>
        launches;  ///< With their members.
  };

  void use(Built& variant);
  void wait();
  bool conflicts_with_held(std::span<std::byte* const> inputs, std::byte* output) const;
  void send();

  Compiler& compiler_;
  Queue& queue_;
  std::vector<Kernel> kernels_;
  bool is_first_read_;
  Symbols symbols_;
  Bindings sizes_;
  std::int64_t largest_group_ = INT32_MAX;
  std::list<Built> variants_;
  Built* current_ = nullptr;
  std::vector<Call> calls_;  ///< For each kernel.
  DeviceMemory scratch_;
};

}  // namespace tsrun::opencl

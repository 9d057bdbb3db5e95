#pragma once

#include <list>

#include "backends/opencl/chain_source.h"
#include "backends/opencl/variant_launch.h"

namespace tsrun::opencl {

class Compiler;

/// A kernel, a bundle or a chain of bundles, with the variants that its sizes have called for so
/// far. Its kernels are held back until the last has been asked to run.
class ChainLaunch : public std::enable_shared_from_this<ChainLaunch> {
 public:
  ChainLaunch(Compiler& compiler, Queue& queue, std::vector<Kernel> kernels);
  ~ChainLaunch();
  ChainLaunch(const ChainLaunch&) = delete;
  ChainLaunch& operator=(const ChainLaunch&) = delete;

  void resize(const Bindings& sizes);
  bool is_built() const { return current_ != nullptr; }
  void run(std::size_t member, std::span<std::byte* const> inputs, std::byte* output);

  /// The variant that it is waiting for.
  ChainVariant write(Limits limits) const;
  /// Only a compiled kernel tells how large its work-groups may be. False if it must be written
  /// again.
  bool take(ChainVariant variant,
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
  bool conflicts_with_held(std::size_t member, std::span<std::byte* const> inputs,
                           std::byte* output) const;
  void send();

  Compiler& compiler_;
  Queue& queue_;
  std::vector<Kernel> kernels_;
  /// For each kernel: where its bundle starts, and whether the others there may read that kernel.
  std::vector<std::pair<std::size_t, bool>> bundles_;
  Symbols symbols_;
  Bindings sizes_;
  std::int64_t largest_group_ = INT32_MAX;
  std::list<Built> variants_;
  Built* current_ = nullptr;
  std::vector<Call> calls_;  ///< For each kernel.
  std::size_t last_called_ = 0;
  DeviceMemory scratch_;
};

}  // namespace tsrun::opencl

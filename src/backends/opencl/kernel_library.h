#pragma once

#include <deque>
#include <unordered_map>

#include "backends/opencl/build_helpers.h"
#include "backends/opencl/kernel_cache.h"
#include "backends/opencl/queue.h"

namespace tsrun::opencl {

/// The kernels that a device has compiled, each under its own text.
class KernelLibrary {
 public:
  /// Hears how many kernels are being compiled, and then 0.
  using Listener = std::function<void(std::size_t kernels)>;

  KernelLibrary(Queue& queue, KernelCache cache, BuildHelpers helpers, Listener listener)
      : queue_(queue),
        cache_(std::move(cache)),
        helpers_(std::move(helpers)),
        listener_(std::move(listener)) {}

  /// Finds those that it lacks on disk, and compiles the rest.
  void add(std::span<const KernelSource* const> sources);
  /// For one that the last add() was given.
  cl_program program_with(const KernelSource& source) const { return by_text_.at(source.text); }

  const BuildCounts& counts() const { return counts_; }

 private:
  /// Gives those that are not there.
  std::vector<const KernelSource*> load(std::span<const KernelSource* const> sources);
  void compile(const std::vector<const KernelSource*>& sources);
  void compile_here(const Sources& sources);
  void keep(Owned<cl_program> program, std::span<const KernelSource* const> sources);
  void forget_oldest();

  Queue& queue_;
  KernelCache cache_;
  BuildHelpers helpers_;
  Listener listener_;
  std::deque<Owned<cl_program>> programs_;
  std::unordered_map<std::string, cl_program> by_text_;
  BuildCounts counts_;
};

}  // namespace tsrun::opencl

#include "backends/opencl/compiler.h"

#include <utility>

#include "core/abort.h"

namespace tsrun::opencl {

namespace {

class MemberLaunch : public Launch {
 public:
  MemberLaunch(std::shared_ptr<ChainLaunch> chain, std::size_t member)
      : chain_(std::move(chain)), member_(member) {}

  void resize(const Bindings& sizes) override { chain_->resize(sizes); }
  bool is_built() const override { return chain_->is_built(); }
  void run(std::span<std::byte* const> inputs, std::byte* output) override {
    chain_->run(member_, inputs, output);
  }

 private:
  std::shared_ptr<ChainLaunch> chain_;
  std::size_t member_;
};

}  // namespace

Compiler::Compiler(Queue& queue, const FoundDevice& device, const DeviceOptions& options,
                   Allocate allocate_scratch)
    : queue_(queue),
      limits_(device.limits.with(options)),
      library_(queue, {ProgramCache::from_environment(), device},
               BuildHelpers(device, options.executable),
               [tell = options.on_compiling, spec = device.info.spec](std::size_t kernels) {
                 if (tell) tell(spec, kernels);
               }),
      allocate_scratch_(std::move(allocate_scratch)) {}

std::vector<std::unique_ptr<Launch>> Compiler::launches_for(
    std::span<const Kernel* const> kernels) {
  std::vector<std::unique_ptr<Launch>> launches;
  for (std::vector<Kernel>& members : chains_of(kernels, limits_)) {
    const std::size_t count = members.size();
    const auto chain = std::make_shared<ChainLaunch>(*this, queue_, std::move(members));
    for (std::size_t i = 0; i < count; ++i)
      launches.push_back(std::make_unique<MemberLaunch>(chain, i));
  }
  return launches;
}

void Compiler::wait_for(ChainLaunch& launch) {
  if (!std::exchange(launch.is_waiting, true)) waiting_.push_back(&launch);
}

void Compiler::stop_waiting(ChainLaunch& launch) {
  if (std::exchange(launch.is_waiting, false)) std::erase(waiting_, &launch);
}

void Compiler::build() {
  std::vector<ChainLaunch*> launches = std::exchange(waiting_, {});
  for (ChainLaunch* launch : launches) launch->is_waiting = false;
  while (!launches.empty()) launches = try_to_build(launches);
}

std::vector<ChainLaunch*> Compiler::try_to_build(const std::vector<ChainLaunch*>& launches) {
  std::vector<ChainVariant> variants;
  variants.reserve(launches.size());
  std::vector<const KernelSource*> sources;
  bool has_chain = false;
  for (const ChainLaunch* launch : launches) {
    for (const LaunchSource& one : variants.emplace_back(launch->write(limits_)).launches) {
      sources.push_back(&one.source);
      has_chain = has_chain || one.recipe.is_chain;
    }
  }
  try {
    library_.add(sources);
  } catch (const Abort& abort) {
    // Inline PTX is no part of OpenCL, so a driver may refuse it. Plainer kernels take over.
    const Ptx ptx = newest_ptx(sources);
    if (abort.cause() != Abort::Cause::Device || ptx == Ptx::None) throw;
    if (ptx == Ptx::Hopper) {
      limits_.has_warpgroups = false;
    } else if (has_chain) {
      limits_.has_chains = false;
    } else {
      limits_ = limits_.with(TensorCores::Off);
    }
    return launches;
  }
  std::vector<ChainLaunch*> unfit;
  for (std::size_t i = 0; i < launches.size(); ++i) {
    if (!launches[i]->take(std::move(variants[i]),
                           std::bind_front(&KernelLibrary::program_with, &library_)))
      unfit.push_back(launches[i]);
  }
  return unfit;
}

DeviceMemory Compiler::scratch_of(std::size_t bytes) {
  DeviceMemory memory = scratch_.lock();
  if (memory && bytes <= scratch_bytes_) return memory;
  scratch_ = memory = allocate_scratch_(bytes);
  scratch_bytes_ = bytes;
  return memory;
}

}  // namespace tsrun::opencl

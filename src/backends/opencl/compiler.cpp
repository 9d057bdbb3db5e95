#include "backends/opencl/compiler.h"

#include <list>
#include <utility>

#include "core/abort.h"

namespace tsrun::opencl {

/// A kernel with the variants that its sizes have called for so far.
class Compiler::KernelLaunch : public Launch {
 public:
  KernelLaunch(Compiler& compiler, const Kernel& kernel)
      : compiler_(compiler), kernel_(kernel), largest_group_(compiler.limits_.work_group_size) {
    if (kernel.symbols.empty()) wait_for({});
  }
  ~KernelLaunch() override { stop_waiting(); }
  KernelLaunch(const KernelLaunch&) = delete;
  KernelLaunch& operator=(const KernelLaunch&) = delete;

  void resize(const Bindings& sizes) override {
    const auto found = std::ranges::find_if(
        variants_, [&](const VariantLaunch& variant) { return variant.serves(sizes); });
    if (found == variants_.end()) return wait_for(sizes);
    stop_waiting();
    use(*found, sizes);
  }

  bool is_built() const override { return current_ != nullptr; }

  void run(std::span<std::byte* const> inputs, std::byte* output) override {
    if (!is_built()) {
      wait_for(wanted_);  // An earlier build may have failed.
      compiler_.build();
    }
    if (current_->scratch_bytes() > 0) scratch_ = compiler_.scratch_of(current_->scratch_bytes());
    current_->run(inputs, output, scratch_.get());
  }

  /// The variant that it is waiting for.
  Variant write() const {
    Limits limits = compiler_.limits_;
    limits.work_group_size = largest_group_;
    return write_variant(kernel_, limits, wanted_);
  }

  /// Only a compiled kernel tells how large its work-groups may be, so it may have to be written
  /// again.
  bool take(cl_program program, Recipe recipe) {
    VariantLaunch variant(compiler_.queue_, program, std::move(recipe), kernel_.inputs.size());
    if (const std::optional<std::int64_t> smaller = variant.smaller_group()) {
      if (std::exchange(largest_group_, *smaller) <= *smaller)
        throw std::logic_error("a kernel ignores the limit on its work-groups");
      return false;
    }
    use(variants_.emplace_back(std::move(variant)), std::exchange(wanted_, {}));
    return true;
  }

  bool is_waiting = false;

 private:
  void use(VariantLaunch& variant, const Bindings& sizes) {
    variant.resize(sizes);
    current_ = &variant;
  }

  void wait_for(Bindings sizes) {
    current_ = nullptr;
    wanted_ = std::move(sizes);
    if (!std::exchange(is_waiting, true)) compiler_.waiting_.push_back(this);
  }

  void stop_waiting() {
    if (std::exchange(is_waiting, false)) std::erase(compiler_.waiting_, this);
  }

  Compiler& compiler_;
  Kernel kernel_;
  std::int64_t largest_group_;
  std::list<VariantLaunch> variants_;
  VariantLaunch* current_ = nullptr;
  Bindings wanted_;  ///< The sizes, while it has no variant for them.
  DeviceMemory scratch_;
};

Compiler::Compiler(Queue& queue, const FoundDevice& device, const DeviceOptions& options,
                   Allocate allocate_scratch)
    : queue_(queue),
      limits_(device.limits.with(options.tensor_cores)),
      library_(queue, {ProgramCache::from_environment(), device},
               [tell = options.on_compiling, spec = device.info.spec](std::size_t kernels) {
                 if (tell) tell(spec, kernels);
               }),
      allocate_scratch_(std::move(allocate_scratch)) {}

std::unique_ptr<Launch> Compiler::launch_for(const Kernel& kernel) {
  return std::make_unique<KernelLaunch>(*this, kernel);
}

void Compiler::build() {
  std::vector<KernelLaunch*> launches = std::exchange(waiting_, {});
  for (KernelLaunch* launch : launches) launch->is_waiting = false;
  while (!launches.empty()) launches = try_to_build(launches);
}

std::vector<Compiler::KernelLaunch*> Compiler::try_to_build(
    const std::vector<KernelLaunch*>& launches) {
  std::vector<Variant> variants;
  variants.reserve(launches.size());
  std::vector<const KernelSource*> sources;
  sources.reserve(launches.size());
  for (const KernelLaunch* launch : launches)
    sources.push_back(&variants.emplace_back(launch->write()).source);
  try {
    library_.add(sources);
  } catch (const Abort& abort) {
    // Inline PTX is no part of OpenCL, so a driver may refuse it. The portable kernels take over.
    if (abort.cause() != Abort::Cause::Device ||
        std::ranges::none_of(sources, &KernelSource::has_ptx))
      throw;
    limits_.tensor_cores = TensorCores::Off;
    return launches;
  }
  std::vector<KernelLaunch*> unfit;
  for (std::size_t i = 0; i < launches.size(); ++i) {
    if (!launches[i]->take(library_.program_with(*sources[i]), std::move(variants[i].recipe)))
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

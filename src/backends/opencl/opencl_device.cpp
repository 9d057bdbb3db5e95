#include "backends/opencl/opencl_device.h"

#include <atomic>
#include <utility>

#include "backends/opencl/opencl_speed.h"
#include "backends/opencl/queue.h"
#include "core/abort.h"
#include "core/text.h"

namespace tsrun {
namespace {

using namespace opencl;

cl_mem as_buffer(std::byte* memory) { return reinterpret_cast<cl_mem>(memory); }

/// A new buffer may get the handle of a released one, so equal handles prove nothing after that.
std::atomic<std::uint64_t> released_buffers = 0;

class OpenClLaunch : public Launch {
 public:
  OpenClLaunch(Queue& queue, cl_program program, Recipe recipe, std::size_t inputs,
               DeviceMemory scratch)
      : queue_(queue),
        passes_(std::move(recipe.passes)),
        bound_(inputs + 1),
        scratch_(std::move(scratch)) {
    for (const Recipe::Pass& pass : passes_) {
      cl_int status = CL_SUCCESS;
      kernels_.emplace_back(cl().clCreateKernel(program, pass.name.c_str(), &status));
      check(status, "make a kernel");
    }
    std::size_t next = bound_.size();
    if (scratch_) set_argument(next++, as_buffer(scratch_.get()));
    if (!recipe.sites.empty()) {
      sites_ = std::make_shared<const std::vector<KernelFault>>(std::move(recipe.sites));
      set_argument(next++, queue.fault_buffer());
      launch_argument_ = next;
    }
  }

  /// If a pass needs so many registers that its work-groups are too large: a size that would do.
  std::optional<std::int64_t> smaller_group() const {
    for (std::size_t i = 0; i < passes_.size(); ++i) {
      const std::size_t largest = queue_.largest_group(kernels_[i].get());
      if (passes_[i].local_size > largest) return largest;
    }
    return std::nullopt;
  }

  void run(std::span<std::byte* const> inputs, std::byte* output) override {
    if (const std::uint64_t now = released_buffers; std::exchange(releases_seen_, now) != now)
      std::ranges::fill(bound_, nullptr);
    for (std::size_t i = 0; i < bound_.size(); ++i) {
      std::byte* buffer = i < inputs.size() ? inputs[i] : output;
      if (bound_[i] != buffer) set_argument(i, as_buffer(bound_[i] = buffer));
    }
    if (sites_) set_argument(launch_argument_, queue_.watch(sites_));
    for (std::size_t i = 0; i < passes_.size(); ++i)
      queue_.enqueue(kernels_[i].get(), passes_[i], i > 0);
  }

 private:
  template <class T>
  void set_argument(std::size_t index, T value) {
    for (const auto& kernel : kernels_) {
      // NOLINTNEXTLINE(bugprone-sizeof-expression): a buffer is passed as its handle
      check(cl().clSetKernelArg(kernel.get(), static_cast<cl_uint>(index), sizeof(T), &value),
            "pass an argument");
    }
  }

  Queue& queue_;
  std::vector<Recipe::Pass> passes_;
  std::vector<Owned<cl_kernel>> kernels_;
  std::vector<std::byte*> bound_;  ///< The buffers that the kernels' arguments are set to.
  std::uint64_t releases_seen_ = 0;
  DeviceMemory scratch_;
  std::shared_ptr<const std::vector<KernelFault>> sites_;
  std::size_t launch_argument_ = 0;
};

class OpenLaunch : public Launch {
 public:
  using Compile = std::function<std::unique_ptr<Launch>(const Bindings&)>;

  explicit OpenLaunch(Compile compile) : compile_(std::move(compile)) {}

  void resize(const Bindings& sizes) override { launch_ = compile_(sizes); }
  void run(std::span<std::byte* const> inputs, std::byte* output) override {
    launch_->run(inputs, output);
  }

 private:
  Compile compile_;
  std::unique_ptr<Launch> launch_;
};

class OpenClDevice : public Device {
 public:
  OpenClDevice(FoundDevice found, bool profile) : found_(std::move(found)), profile_(profile) {}

  std::string spec() const override { return found_.info.spec; }
  DeviceInfo info() const override { return found_.info; }

  std::optional<std::string> refusal(const TensorType& type) const override {
    if (type.dtype == DType::String) return "it has no strings";
    if (type.dtype == DType::Float64 && !found_.info.has_float64) return "it has no float64";
    if (type.bytes() <= found_.largest_buffer) return std::nullopt;
    return cat(type, " takes ", byte_size(type.bytes()), ", and its largest buffer is ",
               byte_size(found_.largest_buffer));
  }

  /// Only sorting needs more scratch than the tensors themselves take.
  std::optional<std::string> scratch_refusal(const Program& program, ValueId value) const override {
    const Instruction& instruction = program[value];
    const bool scatters = instruction.as<prim::Scatter>() != nullptr;
    if (!scatters && instruction.as<prim::Sort>() == nullptr) return std::nullopt;
    return scratch_refusal(
        sorting_bytes(program.usual_type(instruction.inputs[scatters ? 1 : 0]).count()));
  }

  std::vector<std::unique_ptr<Launch>> compile(std::span<const Kernel* const> kernels) override {
    std::vector<const Kernel*> fixed;
    std::ranges::copy_if(kernels, std::back_inserter(fixed),
                         [](const Kernel* kernel) { return kernel->symbols.empty(); });
    std::vector<std::unique_ptr<Launch>> compiled = compile_at(fixed, {});
    std::vector<std::unique_ptr<Launch>> launches;
    for (std::size_t next = 0; const Kernel* kernel : kernels) {
      const auto compile = [this, own = *kernel](const Bindings& sizes) {
        return std::move(compile_at(std::array{&own}, sizes)[0]);
      };
      launches.push_back(kernel->symbols.empty() ? std::move(compiled[next++])
                                                 : std::make_unique<OpenLaunch>(compile));
    }
    return launches;
  }

  std::vector<std::unique_ptr<Launch>> compile_at(std::span<const Kernel* const> kernels,
                                                  const Bindings& sizes) {
    if (kernels.empty()) return {};
    const auto source_of = [&](auto all) {
      return write_program(all, std::vector(all.size(), found_.limits), sizes).text;
    };
    try {
      return compile_to_fit(kernels, sizes);
    } catch (const Abort& abort) {
      // Inline PTX is no part of OpenCL, so a driver may refuse it. The portable kernels take over.
      const std::string refused = source_of(kernels);
      if (abort.cause() != Abort::Cause::Device) throw;
      found_.limits.tensor_cores = TensorCores::Off;
      if (source_of(kernels) == refused) throw;
    }
    return compile_to_fit(kernels, sizes);
  }

  DeviceMemory allocate(std::size_t bytes) override {
    Owned<cl_mem> buffer = queue().allocate(bytes);
    memory_->peak = std::max(memory_->peak, memory_->now += bytes);
    return {reinterpret_cast<std::byte*>(buffer.release()),
            [bytes, use = memory_](std::byte* memory) {
              Release()(as_buffer(memory));
              ++released_buffers;
              use->now -= bytes;
            }};
  }

  void upload(std::span<const std::byte> from, std::byte* to) override {
    queue().write(from, as_buffer(to));
  }
  void download(std::byte* from, std::span<std::byte> to) override {
    queue().read(as_buffer(from), to);
  }
  void copy(Address from, Address to, std::size_t bytes) override {
    queue().copy(as_buffer(from.memory), from.offset, as_buffer(to.memory), to.offset, bytes);
  }
  void finish() override { queue().finish(); }
  void abandon() override { queue().abandon(); }
  std::vector<Interval> take_timings() override { return queue().take_timings(); }
  std::size_t peak_bytes() const override { return memory_->peak; }
  Speed measure_speed() override { return opencl::measure_speed(found_); }
  std::string source_of(std::span<const Kernel* const> kernels) const override {
    std::vector<const Kernel*> fixed;
    std::ranges::copy_if(kernels, std::back_inserter(fixed),
                         [](const Kernel* kernel) { return kernel->symbols.empty(); });
    return write_program(fixed, std::vector(fixed.size(), found_.limits)).text;
  }

 private:
  struct MemoryUse {
    std::size_t now = 0;
    std::size_t peak = 0;
  };

  std::optional<std::string> scratch_refusal(std::size_t bytes) const {
    if (bytes <= found_.largest_buffer) return std::nullopt;
    return cat("it needs ", byte_size(bytes), " of scratch memory, and its largest buffer is ",
               byte_size(found_.largest_buffer));
  }

  DeviceMemory allocate_scratch(std::size_t bytes) {
    if (const auto reason = scratch_refusal(bytes))
      throw Abort(Abort::Cause::Device, Error("a kernel cannot run on ", spec(), ": ", *reason));
    return bytes > 0 ? allocate(bytes) : nullptr;
  }

  /// Only a compiled kernel tells how large its work-groups may be, so some are written again.
  std::vector<std::unique_ptr<Launch>> compile_to_fit(std::span<const Kernel* const> kernels,
                                                      const Bindings& sizes) {
    std::vector<Limits> limits(kernels.size(), found_.limits);
    while (true) {
      ProgramSource source = write_program(kernels, limits, sizes);
      // Each kernel keeps its program alive.
      const Owned<cl_program> program =
          queue().build(source.text, ProgramCache::from_environment());
      std::vector<std::unique_ptr<Launch>> launches;
      for (std::size_t i = 0; i < kernels.size(); ++i) {
        DeviceMemory scratch = allocate_scratch(source.recipes[i].scratch_bytes);
        auto launch =
            std::make_unique<OpenClLaunch>(queue(), program.get(), std::move(source.recipes[i]),
                                           kernels[i]->inputs.size(), std::move(scratch));
        const std::optional<std::int64_t> smaller = launch->smaller_group();
        if (smaller >= limits[i].work_group_size)
          throw std::logic_error("a kernel ignores the limit on its work-groups");
        if (smaller) limits[i].work_group_size = *smaller;
        if (!smaller) launches.push_back(std::move(launch));
      }
      if (launches.size() == kernels.size()) return launches;
    }
  }

  Queue& queue() {
    if (!queue_) queue_.emplace(found_, profile_);
    return *queue_;
  }

  FoundDevice found_;
  bool profile_;
  std::optional<Queue> queue_;
  std::shared_ptr<MemoryUse> memory_ = std::make_shared<MemoryUse>();
};

}  // namespace

std::vector<std::unique_ptr<Device>> find_opencl_devices(const DeviceOptions& options) {
  std::vector<std::unique_ptr<Device>> devices;
  for (FoundDevice& found : discover_devices()) {
    if (found.limits.tensor_cores != TensorCores::Off)
      found.limits.tensor_cores = options.tensor_cores;
    devices.push_back(std::make_unique<OpenClDevice>(std::move(found), options.profile));
  }
  return devices;
}

}  // namespace tsrun

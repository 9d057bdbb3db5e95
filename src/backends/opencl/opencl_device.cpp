#include "backends/opencl/opencl_device.h"

#include <utility>

#include "backends/opencl/compiler.h"
#include "backends/opencl/early_uploads.h"
#include "backends/opencl/opencl_speed.h"
#include "core/abort.h"
#include "core/text.h"
#include "schedule/binding.h"

namespace tsrun {
namespace {

using namespace opencl;

class OpenClDevice : public Device {
 public:
  OpenClDevice(FoundDevice found, const DeviceOptions& options)
      : found_(std::move(found)), options_(options) {}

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
        sorting_bytes(program.usual_type(instruction.inputs[scatters ? 1 : 0]).count()).fixed());
  }

  std::vector<std::unique_ptr<Launch>> compile(std::span<const Kernel* const> kernels) override {
    return compiler().launches_for(kernels);
  }
  void build() override {
    if (compiler_) compiler_->build();
  }
  BuildCounts build_counts() const override {
    return compiler_ ? compiler_->counts() : BuildCounts();
  }

  DeviceMemory allocate(std::size_t bytes) override {
    Owned<cl_mem> buffer = queue().allocate(bytes);
    memory_->peak = std::max(memory_->peak, memory_->now += bytes);
    return {reinterpret_cast<std::byte*>(buffer.release()),
            [bytes, use = memory_, release = queue().releaser()](std::byte* memory) {
              release(memory);
              use->now -= bytes;
            }};
  }

  void upload(std::span<const std::byte> from, std::byte* to) override {
    if (!early_) early_ = std::make_shared<EarlyUploads>(queue());
    const std::optional<Address> arrived = early_->find(from);
    if (!arrived) return queue().write(from, as_buffer(to));
    copy(*arrived, {to}, from.size());
    queue().finish();  // Its handle may go at any time.
  }
  std::shared_ptr<void> upload_early(std::span<const std::byte> bytes) override {
    return early_ ? early_->upload(bytes) : nullptr;
  }
  void download(std::byte* from, std::span<std::byte> to) override {
    queue().read(as_buffer(from), to);
  }
  void copy(Address from, Address to, std::size_t bytes) override {
    queue().copy(as_buffer(from.memory), from.offset, as_buffer(to.memory), to.offset, bytes);
  }
  void flush() override { queue().flush(); }
  void finish() override { queue().finish(); }
  void abandon() override { queue().abandon(); }
  std::vector<Interval> take_timings() override { return queue().take_timings(); }
  std::size_t peak_bytes() const override { return memory_->peak; }
  Speed measure_speed() override { return opencl::measure_speed(found_); }
  std::string source_of(std::span<const Kernel* const> kernels) const override {
    std::deque<KernelSource> all;
    std::set<std::string_view> seen;
    std::vector<const KernelSource*> distinct;
    const Limits limits = found_.limits.with(options_);
    for (const std::vector<Kernel>& chain : chains_of(kernels, limits)) {
      const Bindings sizes = with_estimates({}, symbols_of(chain));
      for (LaunchSource& launch : write_chain(chain, limits, sizes).launches) {
        if (seen.insert(all.emplace_back(std::move(launch.source)).text).second)
          distinct.push_back(&all.back());
      }
    }
    return program_text(distinct);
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
    return allocate(bytes);
  }

  Compiler& compiler() {
    if (!compiler_)
      compiler_.emplace(queue(), found_, options_,
                        std::bind_front(&OpenClDevice::allocate_scratch, this));
    return *compiler_;
  }

  Queue& queue() {
    if (!queue_) queue_.emplace(found_, options_.profile);
    return *queue_;
  }

  FoundDevice found_;
  DeviceOptions options_;
  std::optional<Queue> queue_;
  std::optional<Compiler> compiler_;
  std::shared_ptr<EarlyUploads> early_;
  std::shared_ptr<MemoryUse> memory_ = std::make_shared<MemoryUse>();
};

}  // namespace

std::vector<std::unique_ptr<Device>> find_opencl_devices(const DeviceOptions& options) {
  std::vector<std::unique_ptr<Device>> devices;
  for (FoundDevice& found : discover_devices())
    devices.push_back(std::make_unique<OpenClDevice>(std::move(found), options));
  return devices;
}

}  // namespace tsrun

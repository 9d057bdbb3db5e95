#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/speed.h"
#include "core/stopwatch.h"
#include "schedule/kernel.h"

namespace tsrun {

struct DeviceInfo {
  std::string spec;  ///< The name that picks it: "cpu", "gpu:0" or "opencl:1".
  std::string name;
  bool is_gpu = false;
  std::string platform;  ///< Empty for tsrun's own CPU back end.
  std::string driver;
  std::size_t memory_bytes = 0;
  int compute_units = 0;
  bool has_float64 = true;
};

/// How float32 products use the tensor cores of a GPU that has them.
enum class TensorCores : std::uint8_t {
  Off,
  Split,  ///< With each operand in two parts, which keeps the accuracy.
  Tf32,   ///< With the operands rounded to 11 bits.
};

struct DeviceOptions {
  int threads = 0;  ///< For the CPU. 0 is as many as the process may use.
  bool profile = false;
  TensorCores tensor_cores = TensorCores::Split;
  /// Hears that a driver starts to compile so many kernels, and with 0 that it has ended.
  std::function<void(const std::string& device, std::size_t kernels)> on_compiling;
  /// The program that helps with large builds: see opencl/build_helpers.h.
  std::string executable;
};

/// A block of a device's memory. On the CPU it points at the bytes; elsewhere it is a handle.
using DeviceMemory = std::shared_ptr<std::byte>;

/// A place in a DeviceMemory.
struct Address {
  std::byte* memory;
  std::size_t offset = 0;
};

/// What a device's compiler has done so far.
struct BuildCounts {
  std::int64_t builds = 0;
  std::int64_t compiled_kernels = 0;
  std::int64_t loaded_kernels = 0;  ///< From the cache on disk.
  std::int64_t helpers = 0;         ///< The processes that built a part.
};

/// A compiled kernel. It must not outlive its device.
class Launch {
 public:
  virtual ~Launch() = default;
  /// For a kernel with symbols: sets their values for the runs from now on. At these it has points
  /// and terms.
  virtual void resize(const Bindings& /*sizes*/) {}
  /// False while it waits for Device::build().
  virtual bool is_built() const { return true; }
  /// The arguments are what each DeviceMemory points at. The output of a scatter may be its table.
  virtual void run(std::span<std::byte* const> inputs, std::byte* output) = 0;
};

/// Work runs in the order given; only the transfers and finish() wait for it. A KernelFault is
/// thrown by the launch, or else by the next call that waits.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::string spec() const = 0;
  /// May read the system's files, so it is not for the path of a small run.
  virtual DeviceInfo info() const = 0;

  /// Why a tensor of this type cannot be here ("it has no float64"), or nothing if it can.
  virtual std::optional<std::string> refusal(const TensorType& type) const = 0;
  /// The same for the room that computing a value takes, beside its inputs and its result.
  virtual std::optional<std::string> scratch_refusal(const Program& /*program*/,
                                                     ValueId /*value*/) const {
    return std::nullopt;
  }

  virtual std::vector<std::unique_ptr<Launch>> compile(std::span<const Kernel* const> kernels) = 0;
  /// Starting a compiler is slow, so a device may put off what compile() and resize() call for
  /// until this, or else until a launch runs.
  virtual void build() {}
  virtual BuildCounts build_counts() const { return {}; }

  virtual DeviceMemory allocate(std::size_t bytes) = 0;
  virtual void upload(std::span<const std::byte> from, std::byte* to) = 0;
  /// Sends bytes while earlier work runs, so that to upload any of them is a copy within the
  /// device. They must not change for as long as the handle lives. After one upload, any thread may
  /// call it.
  virtual std::shared_ptr<void> upload_early(std::span<const std::byte> /*bytes*/) {
    return nullptr;
  }
  virtual void download(std::byte* from, std::span<std::byte> to) = 0;
  /// Within the device.
  virtual void copy(Address from, Address to, std::size_t bytes) = 0;
  /// Makes sure that the work so far has begun, before the host turns to something else.
  virtual void flush() {}
  virtual void finish() = 0;
  /// After a failure: waits, and forgets the faults and timings of the work so far.
  virtual void abandon() = 0;

  /// When profiling: the time of each launch since the last call, in order. It is measured by the
  /// device's own clock, and shifted onto the host's.
  virtual std::vector<Interval> take_timings() = 0;
  /// The most that has been in use at once. For the CPU, by the whole process.
  virtual std::size_t peak_bytes() const = 0;
  /// Takes a few tenths of a second.
  virtual Speed measure_speed() = 0;
  /// The kernels as one program, in their variants for usual sizes. Empty if the device needs none.
  virtual std::string source_of(std::span<const Kernel* const> kernels) const = 0;
};

}  // namespace tsrun

#include "devices/cpu/cpu_device.h"

#include <unistd.h>

#include <fstream>
#include <utility>

#include "core/memory.h"
#include "core/stopwatch.h"
#include "devices/cpu/launches.h"
#include "kernels/cpu/isa.h"

namespace tsrun {
namespace {

std::string processor_name() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

class TimedLaunch : public Launch {
 public:
  TimedLaunch(std::unique_ptr<Launch> launch, std::vector<double>& timings)
      : launch_(std::move(launch)), timings_(timings) {}

  void run(std::span<std::byte* const> inputs, std::byte* output) override {
    const Stopwatch watch;
    launch_->run(inputs, output);
    timings_.push_back(watch.milliseconds());
  }

 private:
  std::unique_ptr<Launch> launch_;
  std::vector<double>& timings_;
};

class CpuDevice : public Device {
 public:
  explicit CpuDevice(const DeviceOptions& options) : options_(options), pool_(options.threads) {}

  std::string spec() const override { return "cpu"; }

  DeviceInfo info() const override {
    return {
        .spec = spec(),
        .name = processor_name(),
        .driver = std::string(cpu::current_isa()),
        .memory_bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)),
        .compute_units = options_.threads > 0 ? options_.threads : cpu::available_threads()};
  }

  std::optional<std::string> refusal(const TensorType& /*type*/) const override {
    return std::nullopt;
  }

  std::vector<std::unique_ptr<Launch>> compile(std::span<const Kernel* const> kernels) override {
    std::vector<std::unique_ptr<Launch>> launches;
    for (const Kernel* kernel : kernels) {
      auto launch =
          std::visit([&](const auto& work) { return cpu::prepare(work, pool_); }, *kernel->work);
      if (options_.profile) launch = std::make_unique<TimedLaunch>(std::move(launch), timings_);
      launches.push_back(std::move(launch));
    }
    return launches;
  }

  DeviceMemory allocate(std::size_t bytes) override { return allocate_bytes(bytes); }
  void upload(std::span<const std::byte> from, std::byte* to) override {
    std::ranges::copy(from, to);
  }
  void download(std::byte* from, std::span<std::byte> to) override {
    std::copy_n(from, to.size(), to.data());
  }
  void copy(Address from, Address to, std::size_t bytes) override {
    std::copy_n(from.memory + from.offset, bytes, to.memory + to.offset);
  }
  void finish() override {}
  void abandon() override { timings_.clear(); }
  std::vector<double> take_timings() override { return std::exchange(timings_, {}); }

 private:
  DeviceOptions options_;
  cpu::ThreadPool pool_;
  std::vector<double> timings_;
};

}  // namespace

std::unique_ptr<Device> make_cpu_device(const DeviceOptions& options) {
  return std::make_unique<CpuDevice>(options);
}

}  // namespace tsrun

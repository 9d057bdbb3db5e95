#include "backends/cpu/cpu_device.h"

#include <unistd.h>

#include <fstream>
#include <utility>

#include "backends/cpu/cpu_speed.h"
#include "backends/cpu/launches.h"
#include "core/error.h"
#include "core/memory.h"
#include "core/stopwatch.h"
#include "kernels/cpu/isa.h"

namespace tsrun {
namespace {

/// What follows the colon on that line of a file in /proc.
std::optional<std::string> system_fact(const char* path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const std::size_t start = line.find_first_not_of(" \t", line.find(':') + 1);
    if (line.starts_with(key) && start != std::string::npos) return line.substr(start);
  }
  return std::nullopt;
}

std::unique_ptr<Launch> prepare_at(const Kernel::Work& work, const Bindings& sizes,
                                   cpu::ThreadPool& pool) {
  return std::visit([&](const auto& bound) { return cpu::prepare(bound, pool); },
                    bind_sizes(work, sizes));
}

void limit_instructions(std::string_view name) {
  const std::vector<std::string_view> known = cpu::available_dot_isas();
  if (!cpu::use_dot_isa(name))
    throw Error("TSRUN_ISA is '", name, "', which this processor lacks")
        .hint("it has ", join(std::vector<std::string>(known.begin(), known.end())));
  cpu::use_isa(name == "avx-vnni" ? "avx2" : name);
}

class OpenLaunch : public Launch {
 public:
  OpenLaunch(Kernel::Work work, cpu::ThreadPool& pool) : work_(std::move(work)), pool_(pool) {}

  void resize(const Bindings& sizes) override { launch_ = prepare_at(work_, sizes, pool_); }
  void run(std::span<std::byte* const> inputs, std::byte* output) override {
    launch_->run(inputs, output);
  }

 private:
  Kernel::Work work_;
  cpu::ThreadPool& pool_;
  std::unique_ptr<Launch> launch_;
};

class TimedLaunch : public Launch {
 public:
  TimedLaunch(std::unique_ptr<Launch> launch, std::vector<Interval>& timings)
      : launch_(std::move(launch)), timings_(timings) {}

  void resize(const Bindings& sizes) override { launch_->resize(sizes); }

  void run(std::span<std::byte* const> inputs, std::byte* output) override {
    const Stopwatch watch;
    launch_->run(inputs, output);
    timings_.push_back(watch.interval());
  }

 private:
  std::unique_ptr<Launch> launch_;
  std::vector<Interval>& timings_;
};

class CpuDevice : public Device {
 public:
  explicit CpuDevice(const DeviceOptions& options) : options_(options), pool_(options.threads) {
    if (const char* name = std::getenv("TSRUN_ISA"); name != nullptr && *name != '\0')
      limit_instructions(name);
  }

  std::string spec() const override { return "cpu"; }

  DeviceInfo info() const override {
    return {
        .spec = spec(),
        .name = system_fact("/proc/cpuinfo", "model name").value_or("CPU"),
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
      auto launch = kernel->symbols.empty() ? prepare_at(*kernel->work, {}, pool_)
                                            : std::make_unique<OpenLaunch>(*kernel->work, pool_);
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
  std::vector<Interval> take_timings() override { return std::exchange(timings_, {}); }
  std::size_t peak_bytes() const override {
    // getrusage() would also count what the parent had before it started this program.
    return std::stoull(system_fact("/proc/self/status", "VmHWM").value_or("0")) * 1024;
  }
  Speed measure_speed() override { return cpu::measure_speed(pool_); }
  std::string source_of(std::span<const Kernel* const> /*kernels*/) const override { return {}; }

 private:
  DeviceOptions options_;
  cpu::ThreadPool pool_;
  std::vector<Interval> timings_;
};

}  // namespace

std::unique_ptr<Device> make_cpu_device(const DeviceOptions& options) {
  return std::make_unique<CpuDevice>(options);
}

}  // namespace tsrun

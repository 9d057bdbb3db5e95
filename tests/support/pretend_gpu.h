#pragma once

#include "backends/cpu/cpu_device.h"

namespace tsrun {

/// A GPU without float64, which computes as the CPU does.
class PretendGpu : public Device {
 public:
  static inline int uploads = 0;

  std::string spec() const override { return "gpu:0"; }
  DeviceInfo info() const override {
    return {.spec = spec(), .is_gpu = true, .platform = "Apple Pie"};
  }
  std::optional<std::string> refusal(const TensorType& type) const override {
    return type.dtype == DType::Float64 ? std::optional<std::string>("it has no float64")
                                        : std::nullopt;
  }
  std::vector<std::unique_ptr<Launch>> compile(std::span<const Kernel* const> kernels) override {
    return cpu_->compile(kernels);
  }
  DeviceMemory allocate(std::size_t bytes) override { return cpu_->allocate(bytes); }
  void upload(std::span<const std::byte> from, std::byte* to) override {
    ++uploads;
    cpu_->upload(from, to);
  }
  void download(std::byte* from, std::span<std::byte> to) override { cpu_->download(from, to); }
  void copy(Address from, Address to, std::size_t bytes) override { cpu_->copy(from, to, bytes); }
  void finish() override {}
  void abandon() override {}
  std::vector<Interval> take_timings() override { return {}; }
  std::size_t peak_bytes() const override { return cpu_->peak_bytes(); }
  Speed measure_speed() override { return cpu_->measure_speed(); }
  std::string source_of(std::span<const Kernel* const> /*kernels*/) const override { return {}; }

 private:
  std::unique_ptr<Device> cpu_ = make_cpu_device({});
};

}  // namespace tsrun

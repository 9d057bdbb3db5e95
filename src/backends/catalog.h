#pragma once

#include <atomic>

#include "backends/device.h"
#include "core/device_spec.h"

namespace tsrun {

/// This machine's devices, by number: the CPU is 0, and OpenCL's follow, best first.
/// No OpenCL driver is loaded until one of those is asked for.
class DeviceCatalog {
 public:
  using Finder = std::vector<std::unique_ptr<Device>> (*)(const DeviceOptions&);

  /// `find_others` gives the devices after the CPU. By default they are OpenCL's.
  explicit DeviceCatalog(DeviceOptions options = {}, Finder find_others = nullptr);

  const DeviceOptions& options() const { return options_; }
  Device& operator[](int number) { return *devices_[number]; }
  /// Notes the device that feeds go to.
  void set_fed(Device& device) { fed_ = &device; }
  void forget_fed() { fed_ = nullptr; }
  /// Whether there is one, and the tensor is worth sending ahead. Any thread may ask.
  bool would_upload_early(const Tensor& tensor) const {
    constexpr std::size_t fewest_bytes = 256 << 10;
    return fed_ != nullptr && tensor.dtype() != DType::String && tensor.bytes() >= fewest_bytes;
  }
  /// If so: Device::upload_early(), with a handle that also keeps the tensor.
  std::shared_ptr<void> upload_early(const Tensor& tensor) const {
    Device* const device = fed_;  // Another thread may forget it.
    if (device == nullptr || !would_upload_early(tensor)) return nullptr;
    return std::make_shared<std::pair<Tensor, std::shared_ptr<void>>>(
        tensor, device->upload_early(tensor.raw()));
  }
  /// How many there are, with OpenCL's.
  int size();

  /// The device that `spec` names, if it is here. Not for `auto`.
  std::optional<int> find(const DeviceSpec& spec);
  /// For the ranks of one host: a name that is not exact now finds the device that many places
  /// further on, among those of its kind.
  void set_turn(int turn) { turn_ = turn; }

 private:
  DeviceOptions options_;
  Finder find_others_;
  std::vector<std::unique_ptr<Device>> devices_;
  int turn_ = 0;
  std::atomic<Device*> fed_ = nullptr;
};

}  // namespace tsrun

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
  /// Device::upload_early() on that, if there is one and the bytes are worth it.
  std::shared_ptr<void> upload_early(std::span<const std::byte> bytes) const {
    constexpr std::size_t fewest_bytes = 256 << 10;
    Device* device = fed_;
    return device != nullptr && bytes.size() >= fewest_bytes ? device->upload_early(bytes)
                                                             : nullptr;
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

#include "backends/catalog.h"

#include <utility>

#include "backends/cpu/cpu_device.h"
#include "backends/opencl/opencl_device.h"
#include "core/text.h"

namespace tsrun {
namespace {

bool is_on_platform(const DeviceInfo& device, const std::string& wanted) {
  std::string name = lower_case(device.platform);
  std::ranges::replace(name, ' ', '_');
  return name.find(wanted) != std::string::npos ||
         (wanted == "pocl" && name.starts_with("portable"));
}

}  // namespace

DeviceCatalog::DeviceCatalog(DeviceOptions options, Finder find_others)
    : options_(std::move(options)),
      find_others_(find_others != nullptr ? find_others : find_opencl_devices) {
  devices_.push_back(make_cpu_device(options_));
}

int DeviceCatalog::size() {
  if (const Finder find_others = std::exchange(find_others_, nullptr)) {
    for (auto& device : find_others(options_)) devices_.push_back(std::move(device));
  }
  return static_cast<int>(devices_.size());
}

std::optional<int> DeviceCatalog::find(const DeviceSpec& spec) {
  using Kind = DeviceSpec::Kind;
  if (spec.kind == Kind::Cpu && spec.index == 0) return 0;
  if (spec.kind != Kind::Gpu && spec.kind != Kind::OpenCl) return std::nullopt;
  std::vector<int> matches;
  for (int number = 1; number < size(); ++number) {
    const DeviceInfo device = devices_[number]->info();
    const bool suits =
        spec.kind == Kind::Gpu ? device.is_gpu : is_on_platform(device, spec.platform);
    if (suits) matches.push_back(number);
  }
  if (spec.index >= matches.size()) return std::nullopt;
  const int named = matches[spec.index];
  if (spec.is_exact) return named;
  // Sharing a GPU is faster than having a CPU driver to oneself.
  const bool is_gpu = devices_[named]->info().is_gpu;
  std::erase_if(matches, [&](int number) { return devices_[number]->info().is_gpu != is_gpu; });
  const std::size_t place = std::ranges::find(matches, named) - matches.begin();
  return matches[(place + turn_) % matches.size()];
}

}  // namespace tsrun

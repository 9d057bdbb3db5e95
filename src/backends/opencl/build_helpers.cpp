#include "backends/opencl/build_helpers.h"

#include "backends/opencl/queue.h"
#include "core/text.h"
#include "io/file.h"
#include "kernels/cpu/thread_pool.h"

namespace tsrun::opencl {
namespace {

constexpr std::string_view for_hopper = "sm_90a";

}  // namespace

BuildHelpers::BuildHelpers(const FoundDevice& device, std::string executable)
    : executable_(std::move(executable)),
      device_(device.info.spec),
      memory_bytes_(device.info.memory_bytes) {}

std::vector<Sources> BuildHelpers::share(Sources sources) const {
  // A helper must open the device first, which takes time and some of the device's memory.
  constexpr double start_seconds = 0.8;
  constexpr double least_seconds = 0.6;  // Of a share.
  constexpr std::size_t memory_for_each = std::size_t{4} << 30;
  constexpr std::size_t most_helpers = 7;
  double seconds = 0;
  for (const KernelSource* source : sources) seconds += source->seconds_to_compile;
  const auto paying =
      static_cast<std::size_t>(std::max((seconds - start_seconds) / least_seconds - 1, 0.0));
  if (executable_.empty() || paying == 0) return {sources};
  const std::size_t helpers = std::min({paying, most_helpers, memory_bytes_ / memory_for_each,
                                        static_cast<std::size_t>(cpu::available_threads() - 1)});
  std::vector<Sources> shares(helpers + 1);
  std::vector<double> ends(helpers + 1, start_seconds);
  ends[0] = 0;
  std::ranges::stable_sort(sources, std::greater<>(), &KernelSource::seconds_to_compile);
  for (const KernelSource* source : sources) {
    const auto earliest = std::ranges::min_element(ends);
    *earliest += source->seconds_to_compile;
    shares[earliest - ends.begin()].push_back(source);
  }
  return shares;
}

std::unique_ptr<ChildProcess> BuildHelpers::start(const Sources& sources) const {
  const std::string_view target = newest_ptx(sources) == Ptx::Hopper ? for_hopper : "any";
  return std::make_unique<ChildProcess>(
      std::vector{executable_, cat(build_helper_flag), device_, cat(target)},
      program_text(sources));
}

int help_to_build(std::string_view device, std::string_view target) try {
  for (const FoundDevice& found : discover_devices()) {
    if (found.info.spec != device) continue;
    const Queue queue(found, false);
    const Owned<cl_program> program = queue.from_source(
        std::string(read_file("-").view()), target == for_hopper ? Ptx::Hopper : Ptx::None);
    write_file("-", {binary_of(program.get())});
    return 0;
  }
  return 1;
} catch (const std::exception&) {
  return 1;  // The process that started it then builds these itself, and meets the failure.
}

}  // namespace tsrun::opencl

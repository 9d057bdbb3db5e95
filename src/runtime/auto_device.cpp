#include "runtime/auto_device.h"

#include "core/text.h"
#include "ir/scalar_info.h"
#include "schedule/schedule.h"

namespace tsrun {
namespace {

// Round figures for current hardware. They need only be right where the two times are far apart.
constexpr double cpu_flops_per_thread = 70e9;
constexpr double cpu_additions_per_thread = 10e9;
constexpr double gpu_flops = 10e12;
constexpr double gpu_additions = 1e12;
constexpr double gpu_waking_seconds = 0.7;  // Loading the driver, making a context, compiling.
constexpr double gpu_launch_seconds = 5e-6;
constexpr double transfer_bytes_per_second = 6e9;

struct Estimate {
  Cost cost;
  double transferred_bytes = 0;
  std::size_t largest_bytes = 0;
};

Estimate measure(const Program& program) {
  Estimate work{cost_of(program, program.usual)};
  work.cost.launches += 2;  // One kernel at least, and the wait for it.
  const std::vector<int> uses = count_uses(program);
  const auto bytes_of = [&](ValueId value) {
    return static_cast<std::size_t>(program.usual.estimate(program[value].type.bytes()));
  };
  for (ValueId value = 0; value < program.size(); ++value) {
    if (uses[value] == 0) continue;
    work.largest_bytes = std::max(work.largest_bytes, bytes_of(value));
    if (program[value].is_given()) work.transferred_bytes += static_cast<double>(bytes_of(value));
  }
  for (const ValueId output : program.outputs)
    work.transferred_bytes += static_cast<double>(bytes_of(output));
  return work;
}

}  // namespace

AutomaticChoice choose_device(const Program& program, DeviceCatalog& devices, std::int64_t runs) {
  const Estimate work = measure(program);
  const auto times = static_cast<double>(runs);
  const double gpu_seconds =
      gpu_waking_seconds + work.transferred_bytes / transfer_bytes_per_second +
      times * (work.cost.product_flops / gpu_flops + work.cost.additions / gpu_additions +
               work.cost.launches * gpu_launch_seconds);
  double cpu_seconds = times * (work.cost.product_flops / cpu_flops_per_thread +
                                work.cost.additions / cpu_additions_per_thread);
  if (cpu_seconds > gpu_seconds) cpu_seconds /= devices[host_device].info().compute_units;
  if (cpu_seconds <= gpu_seconds)
    return {host_device, "the work is too little to pay for waking a GPU"};

  const std::optional<int> gpu = devices.find({DeviceSpec::Kind::Gpu});
  if (!gpu) return {host_device, "there is no GPU"};
  if (devices[*gpu].refusal({DType::UInt8, {static_cast<std::int64_t>(work.largest_bytes)}})) {
    return {host_device,
            cat("a tensor of ", byte_size(work.largest_bytes), " is too large for the GPU")};
  }
  return {*gpu, cat("it should take about ", fixed(gpu_seconds, 1), " s, and the CPU ",
                    fixed(cpu_seconds, 1), " s")};
}

}  // namespace tsrun

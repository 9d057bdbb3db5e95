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
constexpr std::int64_t assumed_trips = 10;  // Of a loop that stops by itself.

struct Estimate {
  double flops = 0;      ///< In matrix products.
  double additions = 0;  ///< Everything else, in units of one addition.
  double launches = 2;   ///< One kernel at least, and the wait for it.
  double transferred_bytes = 0;
  std::size_t largest_bytes = 0;
};

Estimate measure(const Program& program) {
  Estimate work;
  const std::vector<int> uses = count_uses(program);
  for (ValueId value = 0; value < program.size(); ++value) {
    if (uses[value] == 0) continue;
    const Instruction& instruction = program[value];
    const auto count = static_cast<double>(instruction.type.count());
    work.largest_bytes = std::max(work.largest_bytes, instruction.type.bytes());
    if (instruction.is_given()) {
      work.transferred_bytes += static_cast<double>(instruction.type.bytes());
    } else if (instruction.as<prim::Mark>() != nullptr) {
      continue;
    } else if (const auto* map = instruction.as<prim::Map>()) {
      work.additions += count * (info_of(map->function).cost + 1);
    } else if (instruction.as<prim::MatMul>() != nullptr) {
      work.flops +=
          2 * count * static_cast<double>(program[instruction.inputs[0]].type.shape.back());
      work.launches += 1;
    } else if (instruction.as<prim::Reduce>() != nullptr) {
      work.additions += 2 * static_cast<double>(program[instruction.inputs[0]].type.count());
      work.launches += 1;
    } else if (const auto* loop = instruction.as<prim::Loop>()) {
      const Estimate trip = measure(*loop->body);
      const auto trips = static_cast<double>(loop->stops ? assumed_trips : loop->trips);
      work.flops += trips * trip.flops;
      work.additions += trips * trip.additions;
      work.launches += trips * (trip.launches + 4);
    } else if (instruction.as<prim::Sort>() != nullptr) {
      work.additions += 64 * static_cast<double>(program[instruction.inputs[0]].type.count());
      work.launches += 4;
    } else if (!instruction.is_view() && !instruction.inputs.empty()) {
      work.additions += 4 * count;
      work.launches += 1;
    }
  }
  for (const ValueId output : program.outputs)
    work.transferred_bytes += static_cast<double>(program[output].type.bytes());
  return work;
}

}  // namespace

AutomaticChoice choose_device(const Program& program, DeviceCatalog& devices, std::int64_t runs) {
  const Estimate work = measure(program);
  const auto times = static_cast<double>(runs);
  const double gpu_seconds = gpu_waking_seconds +
                             work.transferred_bytes / transfer_bytes_per_second +
                             times * (work.flops / gpu_flops + work.additions / gpu_additions +
                                      work.launches * gpu_launch_seconds);
  double cpu_seconds =
      times * (work.flops / cpu_flops_per_thread + work.additions / cpu_additions_per_thread);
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

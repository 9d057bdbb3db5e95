#include "runtime/auto_device.h"

#include "core/text.h"
#include "runtime/job_forecast.h"
#include "schedule/schedule.h"

namespace tsrun {
namespace {

// Round figures for current hardware. They need only be right where the two times are far apart.
constexpr double cpu_flops_per_thread = 70e9;
constexpr double cpu_additions_per_thread = 10e9;
constexpr double cpu_bytes_per_thread = 10e9;
constexpr int threads_that_fill_memory = 4;
constexpr double gpu_flops = 10e12;
constexpr double gpu_additions = 1e12;
constexpr double gpu_bytes_per_second = 1e12;
constexpr double gpu_waking_seconds = 0.4;  // Loading the driver, and making a context.
constexpr double gpu_launch_seconds = 5e-6;
constexpr double transfer_bytes_per_second = 6e9;

double seconds_on_cpu(const RunForecast& run, int threads) {
  const double products = std::max(
      run.cost.product_flops / cpu_flops_per_thread / threads,
      run.weight_bytes / cpu_bytes_per_thread / std::min(threads, threads_that_fill_memory));
  return products + run.cost.additions / cpu_additions_per_thread / threads;
}

double seconds_on_gpu(const RunForecast& run) {
  return std::max(run.cost.product_flops / gpu_flops, run.weight_bytes / gpu_bytes_per_second) +
         run.cost.additions / gpu_additions + run.cost.launches * gpu_launch_seconds;
}

}  // namespace

// Each question costs more than the one before: the number of cores, the kernels, and the driver.
AutomaticChoice choose_device(const Program& program, DeviceCatalog& devices, std::int64_t runs) {
  const RunForecast run = forecast_run(program);
  const auto times = static_cast<double>(runs);
  double gpu_seconds = gpu_waking_seconds + run.transferred_bytes / transfer_bytes_per_second +
                       times * seconds_on_gpu(run);
  double cpu_seconds = times * seconds_on_cpu(run, 1);
  if (cpu_seconds > gpu_seconds)
    cpu_seconds = times * seconds_on_cpu(run, devices[host_device].info().compute_units);
  if (cpu_seconds <= gpu_seconds)
    return {host_device, "the work is too little to pay for waking a GPU"};

  const CompileForecast compiling = forecast_compiling(program, devices.options(), runs);
  gpu_seconds += compiling.seconds;
  if (cpu_seconds <= gpu_seconds) {
    return {host_device, cat("the work is too little to pay for compiling ",
                             counted(compiling.kernels, "kernel"), " for a GPU")};
  }

  const std::optional<int> gpu = devices.find({DeviceSpec::Kind::Gpu});
  if (!gpu) return {host_device, "there is no GPU"};
  const auto is_too_large = [&](std::size_t bytes) {
    return devices[*gpu].refusal({DType::UInt8, {static_cast<std::int64_t>(bytes)}}).has_value();
  };
  if (is_too_large(run.largest_bytes) && is_too_large(largest_stored_bytes(program, {}))) {
    return {host_device,
            cat("a tensor of ", byte_size(run.largest_bytes), " is too large for the GPU")};
  }
  return {*gpu, cat("it should take about ", fixed(gpu_seconds, 1), " s with ",
                    counted(compiling.kernels, "kernel"), " to compile, and the CPU ",
                    fixed(cpu_seconds, 1), " s")};
}

}  // namespace tsrun

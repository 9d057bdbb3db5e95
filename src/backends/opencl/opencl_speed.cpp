#include "backends/opencl/opencl_speed.h"

#include <bit>

#include "backends/opencl/queue.h"
#include "core/abort.h"
#include "core/embedded.h"
#include "core/text.h"

namespace tsrun::opencl {
namespace {

constexpr int chains = 6;
constexpr int steps = 512;
constexpr int lanes = 16;
constexpr int tensor_lanes = 64;
constexpr std::size_t item_bytes = 4 * sizeof(float);
constexpr std::size_t items_per_unit = 8192;

Owned<cl_kernel> make_kernel(cl_program program, const char* name,
                             std::initializer_list<cl_mem> buffers) {
  cl_int status = CL_SUCCESS;
  Owned<cl_kernel> kernel(cl().clCreateKernel(program, name, &status));
  check(status, "make a kernel");
  for (cl_uint index = 0; const cl_mem& buffer : buffers)
    check(cl().clSetKernelArg(kernel.get(), index++, sizeof(cl_mem), &buffer), "pass an argument");
  return kernel;
}

/// Without the tensor cores' kernel if the driver refuses that.
std::pair<Owned<cl_program>, bool> build_probes(const Queue& queue, bool has_tensor_cores) try {
  return {
      queue.from_source(cat(has_tensor_cores ? embedded_file("ptx.cl") : "", "#define CHAINS ",
                            chains, "\n#define STEPS ", steps, "\n", embedded_file("speed.cl"))),
      has_tensor_cores};
} catch (const Abort&) {
  if (!has_tensor_cores) throw;
  return build_probes(queue, false);
}

}  // namespace

Speed measure_speed(const FoundDevice& device) {
  Queue queue(device, true);
  const auto [program, has_tensor_cores] =
      build_probes(queue, device.limits.tensor_cores != TensorCores::Off);
  const std::size_t largest = std::min(Speed::largest_copy / 2, device.largest_buffer);
  const Owned<cl_mem> from = queue.allocate(largest);
  const Owned<cl_mem> to = queue.allocate(largest);
  const auto time = [&](const Owned<cl_kernel>& kernel, std::size_t items) {
    const std::size_t group = std::bit_floor(std::min<std::size_t>(
        device.limits.work_group_size, Speed::smallest_copy / 2 / item_bytes));
    queue.enqueue(kernel.get(), items / group, group, std::array{queue.new_timer()});
    return queue.take_timings()[0].milliseconds;
  };

  const std::size_t items =
      std::min(items_per_unit * device.limits.compute_units, largest / item_bytes);
  const auto gflops_of = [&](const Owned<cl_kernel>& kernel, int width) {
    const double flops = 2.0 * chains * steps * width * static_cast<double>(items);
    return flops / best_milliseconds([&] { return time(kernel, items); }) / 1e6;
  };
  Speed speed{gflops_of(make_kernel(program.get(), "multiply_and_add", {to.get()}), lanes)};
  // The tensor cores multiply bytes as 16-bit floats.
  if (has_tensor_cores)
    speed.int8_gflops = speed.half_gflops =
        gflops_of(make_kernel(program.get(), "multiply_halves", {to.get()}), tensor_lanes);

  // Memory that was never written may not exist yet, and then reads faster than any that does.
  time(make_kernel(program.get(), "copy", {from.get(), to.get()}), largest / item_bytes);
  const Owned<cl_kernel> copy = make_kernel(program.get(), "copy", {to.get(), from.get()});
  speed.copy_gbps =
      measure_copies(largest, [&](std::size_t bytes) { return time(copy, bytes / item_bytes); });
  return speed;
}

}  // namespace tsrun::opencl

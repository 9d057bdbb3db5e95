#include "backends/opencl/opencl_speed.h"

#include <bit>

#include "backends/opencl/queue.h"
#include "core/embedded.h"
#include "core/text.h"

namespace tsrun::opencl {
namespace {

constexpr int chains = 6;
constexpr int steps = 512;
constexpr int lanes = 16;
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

}  // namespace

Speed measure_speed(const FoundDevice& device) {
  Queue queue(device, true);
  const Owned<cl_program> program = queue.from_source(
      cat("#define CHAINS ", chains, "\n#define STEPS ", steps, "\n", embedded_file("speed.cl")));
  const std::size_t largest = std::min(Speed::largest_copy / 2, device.largest_buffer);
  const Owned<cl_mem> from = queue.allocate(largest);
  const Owned<cl_mem> to = queue.allocate(largest);
  const auto time = [&](const Owned<cl_kernel>& kernel, std::size_t items) {
    const std::size_t group = std::bit_floor(std::min<std::size_t>(
        device.limits.work_group_size, Speed::smallest_copy / 2 / item_bytes));
    queue.enqueue(kernel.get(), items / group, group, std::array{queue.new_timer()});
    return queue.take_timings()[0].milliseconds;
  };

  const Owned<cl_kernel> arithmetic = make_kernel(program.get(), "multiply_and_add", {to.get()});
  const std::size_t items =
      std::min(items_per_unit * device.limits.compute_units, largest / item_bytes);
  const double flops = 2.0 * chains * steps * lanes * static_cast<double>(items);
  const double gflops = flops / best_milliseconds([&] { return time(arithmetic, items); }) / 1e6;

  // Memory that was never written may not exist yet, and then reads faster than any that does.
  time(make_kernel(program.get(), "copy", {from.get(), to.get()}), largest / item_bytes);
  const Owned<cl_kernel> copy = make_kernel(program.get(), "copy", {to.get(), from.get()});
  return {gflops, measure_copies(
                      largest, [&](std::size_t bytes) { return time(copy, bytes / item_bytes); })};
}

}  // namespace tsrun::opencl

// The real OpenCL back end, over a driver that is made to have other limits.

#include "core/scoped_value.h"
#include "tests/support/command.h"
#include "tests/support/driver.h"

using namespace tsrun;

namespace {

using opencl::cl;

/// Gives what both back ends print, after checking that it is the same.
Outcome on_both(const std::string& expression, const std::vector<std::string>& options = {}) {
  std::vector<std::string> arguments = {"eval", expression, "-ione=1.0"};
  arguments.insert(arguments.end(), options.begin(), options.end());
  arguments.emplace_back("-dopencl");
  Outcome outcome = tsrun_with(arguments);
  CHECK_MESSAGE(outcome.code == 0, outcome.err);
  arguments.back() = "-dcpu";
  CHECK(outcome.out == tsrun_with(arguments).out);
  return outcome;
}

constexpr std::size_t small_group = 24;
constexpr cl_ulong small_buffer = 40'000;

cl_int info_with_small_buffers(cl_device_id device, cl_device_info what, std::size_t size,
                               void* value, std::size_t* used) {
  const cl_int status = unchanged_driver().clGetDeviceInfo(device, what, size, value, used);
  if (what == CL_DEVICE_MAX_MEM_ALLOC_SIZE) *static_cast<cl_ulong*>(value) = small_buffer;
  return status;
}

}  // namespace

TEST_CASE("no work-group is larger than its kernel allows") {
  opencl::Api driver = unchanged_driver();
  driver.clGetKernelWorkGroupInfo = [](auto, auto, auto, auto, void* value, auto) {
    *static_cast<std::size_t*>(value) = small_group;
    return CL_SUCCESS;
  };
  driver.clEnqueueNDRangeKernel = [](auto queue, auto kernel, auto axes, auto offset, auto global,
                                     const std::size_t* local, auto... rest) {
    if (*local > small_group) return CL_INVALID_WORK_GROUP_SIZE;
    return unchanged_driver().clEnqueueNDRangeKernel(queue, kernel, axes, offset, global, local,
                                                     rest...);
  };
  const ScopedValue limited(cl(), driver);
  const std::string matrix = "reshape(cast(range(1600) % 7, float32) * one, [40, 40])";
  on_both(cat("sum(cumsum(sort(", matrix, " @ ", matrix, "), axis=1) - max(", matrix,
              ", axis=1, keepdims=true), axis=1)"));
}

TEST_CASE("an attention stays on a device whose buffers could not hold its scores") {
  opencl::Api driver = unchanged_driver();
  driver.clGetDeviceInfo = info_with_small_buffers;
  const ScopedValue limited(cl(), driver);
  const std::string rows = "(ones([1000, 2]) * one)";
  std::vector<std::string> command = {"eval",
                                      cat("sum(attention(", rows, ", ", rows, ", ", rows, "))"),
                                      "-ione=1.0", "-dopencl", "--strict-placement"};
  CHECK(tsrun_with(command).out == "2000.0\n");
  command.emplace_back("--no-optimize");
  check_contains(tsrun_with(command).err, "its largest buffer is");
}

TEST_CASE("a variable that is too large for a device leaves it, even if no kernel there reads it") {
  opencl::Api driver = unchanged_driver();
  driver.clGetDeviceInfo = info_with_small_buffers;
  const ScopedValue limited(cl(), driver);
  const TempDir folder;
  folder.write("m.yaml",
               "inputs: {i: 'int32[]'}\nvariables: {v: 'zeros([20000])'}\nnodes: {r: {expr: "
               "'gather(v, i)', device: cpu}}");
  const Outcome outcome =
      tsrun_with({folder.path("m.yaml"), "-ii=1", "-dopencl", "--log-device-placement"});
  CHECK(outcome.out == "r: float32[] = 0.0\n");
  check_contains(outcome.err, "v : cpu");
}

TEST_CASE("a node moves to the CPU if its scratch memory exceeds the largest buffer") {
  opencl::Api driver = unchanged_driver();
  driver.clGetDeviceInfo = info_with_small_buffers;
  driver.clCreateBuffer = [](auto context, auto flags, std::size_t size, auto host,
                             cl_int* status) {
    *status = CL_INVALID_BUFFER_SIZE;
    return size > small_buffer
               ? cl_mem()
               : unchanged_driver().clCreateBuffer(context, flags, size, host, status);
  };
  const ScopedValue limited(cl(), driver);
  const Outcome outcome =
      on_both("argsort(cast(range(4000) % 7, float32) * one)[:3]", {"--log-device-placement"});
  check_contains(outcome.err, "of scratch memory");
}

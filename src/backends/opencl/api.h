#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string>
#include <string_view>

namespace tsrun::opencl {

// clang-format off
#define TSRUN_OPENCL_FUNCTIONS(X) \
  X(clBuildProgram) \
  X(clCreateBuffer) \
  X(clCreateCommandQueue) \
  X(clCreateContext) \
  X(clCreateKernel) \
  X(clCreateProgramWithBinary) \
  X(clCreateProgramWithSource) \
  X(clEnqueueCopyBuffer) \
  X(clEnqueueNDRangeKernel) \
  X(clEnqueueReadBuffer) \
  X(clEnqueueWriteBuffer) \
  X(clFinish) \
  X(clFlush) \
  X(clGetDeviceIDs) \
  X(clGetDeviceInfo) \
  X(clGetEventProfilingInfo) \
  X(clGetKernelWorkGroupInfo) \
  X(clGetPlatformIDs) \
  X(clGetPlatformInfo) \
  X(clGetProgramBuildInfo) \
  X(clGetProgramInfo) \
  X(clReleaseCommandQueue) \
  X(clReleaseContext) \
  X(clReleaseEvent) \
  X(clReleaseKernel) \
  X(clReleaseMemObject) \
  X(clReleaseProgram) \
  X(clSetKernelArg)
// clang-format on

/// The ICD loader's entry points. It is opened at run time, so tsrun starts as fast, and works,
/// on a machine without it.
struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TSRUN_DECLARE(name) decltype(&::name) name = nullptr;
  TSRUN_OPENCL_FUNCTIONS(TSRUN_DECLARE)
#undef TSRUN_DECLARE
};

/// False if the loader is not installed.
bool load_api();
/// Only after load_api(). Tests replace its entries with ones that fail.
Api& cl();

/// Throws an Abort, "OpenCL failed to <action>", unless `status` is success.
void check(cl_int status, std::string_view action);

struct Release {
  void operator()(cl_context handle) const { cl().clReleaseContext(handle); }
  void operator()(cl_command_queue handle) const { cl().clReleaseCommandQueue(handle); }
  void operator()(cl_program handle) const { cl().clReleaseProgram(handle); }
  void operator()(cl_kernel handle) const { cl().clReleaseKernel(handle); }
  void operator()(cl_mem handle) const { cl().clReleaseMemObject(handle); }
  void operator()(cl_event handle) const { cl().clReleaseEvent(handle); }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

/// The text that a clGet...Info function gives, or none.
template <class Query, class... Arguments>
std::string query_text(Query query, Arguments... arguments) {
  std::size_t size = 0;
  if (query(arguments..., 0, nullptr, &size) != CL_SUCCESS) return {};
  std::string text(size, '\0');
  query(arguments..., size, text.data(), nullptr);
  text.erase(text.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
  return text;
}

}  // namespace tsrun::opencl

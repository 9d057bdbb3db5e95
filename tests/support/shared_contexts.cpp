// PoCL reads its whole library again for each new context, which takes longer than most tests. So
// the commands that run in this process get one context for each device, and it is never released.

#include <map>

#include "backends/opencl/api.h"

namespace {

decltype(&clCreateContext) create_new_context = nullptr;

cl_context shared_context(const cl_context_properties* properties, cl_uint count,
                          const cl_device_id* devices,
                          void (*notify)(const char*, const void*, std::size_t, void*), void* data,
                          cl_int* status) {
  static auto* const contexts = new std::map<cl_device_id, cl_context>;
  cl_context& context = (*contexts)[*devices];
  *status = CL_SUCCESS;
  if (context == nullptr)
    context = create_new_context(properties, count, devices, notify, data, status);
  return context;
}

bool share_contexts() {
  if (!tsrun::opencl::load_api()) return false;
  tsrun::opencl::Api& api = tsrun::opencl::cl();
  create_new_context = api.clCreateContext;
  api.clCreateContext = shared_context;
  api.clReleaseContext = [](cl_context) { return CL_SUCCESS; };
  return true;
}

[[maybe_unused]] const bool shares_contexts = share_contexts();

}  // namespace

#include "backends/opencl/api.h"

#include <dlfcn.h>

#include <optional>

#include "core/abort.h"

namespace tsrun::opencl {
namespace {

std::optional<Api> open_loader() {
  void* library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) library = dlopen("libOpenCL.so", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return std::nullopt;
  Api api;
  bool is_complete = true;
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    is_complete = is_complete && function != nullptr;
  };
#define TSRUN_FIND(name) find(api.name, #name);
  TSRUN_OPENCL_FUNCTIONS(TSRUN_FIND)
#undef TSRUN_FIND
  return is_complete ? std::optional(api) : std::nullopt;
}

std::optional<Api>& loaded() {
  static std::optional<Api> api = open_loader();
  return api;
}

std::string_view meaning_of(cl_int status) {
  switch (status) {
    case CL_DEVICE_NOT_AVAILABLE: return "the device is not available";
    case CL_COMPILER_NOT_AVAILABLE: return "the driver has no compiler";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE: return "the device is out of memory";
    case CL_OUT_OF_RESOURCES: return "the device is out of resources";
    case CL_OUT_OF_HOST_MEMORY: return "the host is out of memory";
    case CL_INVALID_BUFFER_SIZE: return "the buffer is too large for the device";
    case CL_INVALID_WORK_GROUP_SIZE: return "the work-group is too large for the device";
    default: return "the driver refused";
  }
}

}  // namespace

bool load_api() { return loaded().has_value(); }

Api& cl() { return *loaded(); }

void check(cl_int status, std::string_view action) {
  if (status == CL_SUCCESS) return;
  throw Abort(Abort::Cause::Device,
              Error("OpenCL failed to ", action, ": ", meaning_of(status), " (error ", status, ")")
                  .hint("--device cpu runs without OpenCL"));
}

}  // namespace tsrun::opencl

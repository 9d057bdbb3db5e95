#include "backends/opencl/discovery.h"

#include <cstdlib>

#include "core/text.h"

namespace tsrun::opencl {
namespace {

template <class T>
T property(cl_device_id device, cl_device_info name) {
  T value{};
  cl().clGetDeviceInfo(device, name, sizeof value, &value, nullptr);
  return value;
}

/// A failure is an empty list: that is how the loader says there is no platform, and how a
/// platform says it has no device.
template <class Id, class Query, class... Arguments>
std::vector<Id> list(Query query, Arguments... arguments) {
  cl_uint count = 0;
  if (query(arguments..., 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<Id> ids(count);
  if (query(arguments..., count, ids.data(), nullptr) != CL_SUCCESS) return {};
  return ids;
}

/// Khronos's loader cuts this variable at its first colon, which would hide drivers from the
/// processes that help with builds.
std::vector<cl_platform_id> list_platforms() {
  constexpr const char* variable = "OCL_ICD_FILENAMES";
  const char* given = std::getenv(variable);
  const std::string whole = given != nullptr ? given : "";
  std::vector<cl_platform_id> platforms = list<cl_platform_id>(cl().clGetPlatformIDs);
  if (given != nullptr) setenv(variable, whole.c_str(), 1);
  return platforms;
}

/// The major number of an NVIDIA GPU's compute capability: 8 for Ampere, 9 for Hopper. Else 0.
cl_uint nvidia_generation(cl_device_id id) {
  constexpr cl_device_info compute_capability_major = 0x4000;
  const std::string extensions = query_text(cl().clGetDeviceInfo, id, CL_DEVICE_EXTENSIONS);
  return extensions.find("cl_nv_device_attribute_query") != std::string::npos
             ? property<cl_uint>(id, compute_capability_major)
             : 0;
}

FoundDevice describe(cl_platform_id platform, cl_device_id id) {
  const auto text = [&](cl_device_info name) { return query_text(cl().clGetDeviceInfo, id, name); };
  const auto compute_units = static_cast<int>(property<cl_uint>(id, CL_DEVICE_MAX_COMPUTE_UNITS));
  const bool rounds_correctly = (property<cl_device_fp_config>(id, CL_DEVICE_SINGLE_FP_CONFIG) &
                                 CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  const std::string platform_name = query_text(cl().clGetPlatformInfo, platform, CL_PLATFORM_NAME);
  const cl_uint generation = nvidia_generation(id);
  const bool is_pocl = platform_name == "Portable Computing Language";
  // PoCL 5 consults a stale table of which values all items share, so now and then it gives every
  // item the last one's. Groups of one item are safe from that, and take about twice as long.
  const bool mixes_items = is_pocl && text(CL_DRIVER_VERSION).starts_with("5.");
  return {
      .platform = platform,
      .id = id,
      .info = {.name = text(CL_DEVICE_NAME),
               .is_gpu = (property<cl_device_type>(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0,
               .platform = platform_name,
               .driver = text(CL_DRIVER_VERSION),
               .memory_bytes = property<cl_ulong>(id, CL_DEVICE_GLOBAL_MEM_SIZE),
               .compute_units = compute_units,
               .has_float64 = property<cl_device_fp_config>(id, CL_DEVICE_DOUBLE_FP_CONFIG) != 0},
      .limits = {mixes_items ? 1
                             : static_cast<std::int64_t>(
                                   property<std::size_t>(id, CL_DEVICE_MAX_WORK_GROUP_SIZE)),
                 static_cast<std::int64_t>(property<cl_ulong>(id, CL_DEVICE_LOCAL_MEM_SIZE)),
                 compute_units, generation >= 8 ? TensorCores::Split : TensorCores::Off,
                 generation == 9, !is_pocl, generation >= 8},
      .largest_buffer = property<cl_ulong>(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
      // Otherwise a quotient may be 2.5 ulp off, and floor(x / y) a whole unit.
      .build_options = cat("-cl-std=CL1.2 -w", mixes_items ? " -DLONE_ITEMS" : "",
                           rounds_correctly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "")};
}

std::pair<int, std::uint64_t> merit(const FoundDevice& device) {
  const bool is_discrete = property<cl_bool>(device.id, CL_DEVICE_HOST_UNIFIED_MEMORY) == CL_FALSE;
  const bool is_cpu =
      (property<cl_device_type>(device.id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0;
  const int kind = device.info.is_gpu ? (is_discrete ? 3 : 2) : (is_cpu ? 0 : 1);
  const std::uint64_t clock = property<cl_uint>(device.id, CL_DEVICE_MAX_CLOCK_FREQUENCY);
  return {kind, clock * device.info.compute_units};
}

}  // namespace

std::vector<FoundDevice> discover_devices() {
  std::vector<FoundDevice> found;
  if (!load_api()) return found;
  for (cl_platform_id platform : list_platforms()) {
    for (cl_device_id id : list<cl_device_id>(cl().clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL)) {
      if (property<cl_bool>(id, CL_DEVICE_AVAILABLE) == CL_TRUE &&
          property<cl_bool>(id, CL_DEVICE_COMPILER_AVAILABLE) == CL_TRUE) {
        found.push_back(describe(platform, id));
      }
    }
  }
  std::ranges::stable_sort(found, std::greater<>(), merit);
  // The GPUs come first, so a GPU has the same number under both of its names.
  for (std::size_t i = 0; i < found.size(); ++i) {
    found[i].info.spec = cat(found[i].info.is_gpu ? "gpu:" : "opencl:", i);
  }
  return found;
}

}  // namespace tsrun::opencl

#include "tests/support/nvidia_driver.h"

#include <sys/mman.h>

#include <cstring>
#include <fstream>
#include <sstream>

#include "core/embedded.h"

namespace tsrun {
namespace {

cl_uint pretended_generation = ampere;

cl_int info_with_tensor_cores(cl_device_id device, cl_device_info what, std::size_t size,
                              void* value, std::size_t* used) {
  constexpr cl_device_info compute_capability_major = 0x4000;
  constexpr std::string_view extension = "cl_nv_device_attribute_query";
  if (what == compute_capability_major) {
    *static_cast<cl_uint*>(value) = pretended_generation;
  } else if (what == CL_DEVICE_EXTENSIONS) {
    if (used != nullptr) *used = extension.size();
    if (value != nullptr) std::memcpy(value, extension.data(), extension.size());
  } else {
    return unchanged_driver().clGetDeviceInfo(device, what, size, value, used);
  }
  return CL_SUCCESS;
}

/// A CPU's driver shares this process's memory. The address is part of each program, so it should
/// be the same in each run, for the sake of the driver's cache.
std::string ptx_model() {
  static void* const exchange =
      mmap(reinterpret_cast<void*>(0x2000'0000'0000), 64 << 20, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  std::stringstream text;
  text << "#define EXCHANGE ((global uint*)" << exchange << "UL)\n"
       << std::ifstream(TSRUN_SOURCE_DIR "/tests/backends/ptx_model.cl").rdbuf();
  return text.str();
}

std::string last_program;

cl_program program_with_model(cl_context context, cl_uint count, const char** text,
                              const std::size_t* sizes, cl_int* status) {
  std::string source = last_program = *text;
  for (const std::string_view name : {"ptx.cl", "ptx_hopper.cl"}) {
    const std::string_view ptx = embedded_file(name);
    if (const std::size_t start = source.find(ptx); start != std::string::npos)
      source.replace(start, ptx.size(), name == "ptx.cl" ? ptx_model() : "");
  }
  const char* modelled = source.c_str();
  return unchanged_driver().clCreateProgramWithSource(context, count, &modelled, sizes, status);
}

/// NVIDIA's binaries are text.
cl_int binary_as_text(cl_program /*program*/, cl_program_info what, std::size_t /*size*/,
                      void* value, std::size_t* /*used*/) {
  constexpr std::string_view text = ".target sm_90, texmode_independent\n//sm_90a wgmma;";
  if (what == CL_PROGRAM_BINARY_SIZES) *static_cast<std::size_t*>(value) = text.size();
  if (what == CL_PROGRAM_BINARIES) std::ranges::copy(text, *static_cast<char**>(value));
  return CL_SUCCESS;
}

cl_program program_from_text(cl_context context, cl_uint /*count*/, const cl_device_id* /*devices*/,
                             const std::size_t* sizes, const unsigned char** binaries,
                             cl_int* /*statuses*/, cl_int* status) {
  CHECK(std::string_view(reinterpret_cast<const char*>(*binaries), *sizes) ==
        ".target sm_90a, texmode_independent\n         wgmma;");
  const std::string source = last_program;
  const char* text = source.c_str();
  return program_with_model(context, 1, &text, nullptr, status);
}

}  // namespace

opencl::Api nvidia_driver(cl_uint generation) {
  pretended_generation = generation;
  opencl::Api driver = unchanged_driver();
  if (!has_gpu() || generation == ampere) driver.clGetDeviceInfo = info_with_tensor_cores;
  if (has_gpu()) return driver;
  driver.clCreateProgramWithSource = program_with_model;
  driver.clGetProgramInfo = binary_as_text;
  driver.clCreateProgramWithBinary = program_from_text;
  return driver;
}

const std::string& last_modelled_program() { return last_program; }

}  // namespace tsrun

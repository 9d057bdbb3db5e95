// The kernels for NVIDIA's tensor cores. On a CPU's driver, a model stands in for their
// instructions.

#include <sys/mman.h>

#include <cstring>
#include <fstream>
#include <sstream>

#include "core/embedded.h"
#include "core/scoped_value.h"
#include "tests/support/command.h"
#include "tests/support/driver.h"
#include "tests/support/evaluate.h"
#include "tools/test/compare.h"

namespace tsrun {
namespace {

cl_int info_with_tensor_cores(cl_device_id device, cl_device_info what, std::size_t size,
                              void* value, std::size_t* used) {
  constexpr cl_device_info compute_capability_major = 0x4000;
  constexpr std::string_view extension = "cl_nv_device_attribute_query";
  if (what == compute_capability_major) {
    *static_cast<cl_uint*>(value) = 9;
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
  const std::string_view ptx = embedded_file("ptx.cl");
  if (const std::size_t start = source.find(ptx); start != std::string::npos)
    source.replace(start, ptx.size(), ptx_model());
  const char* modelled = source.c_str();
  return unchanged_driver().clCreateProgramWithSource(context, count, &modelled, sizes, status);
}

const std::string tensor_inputs = R"yaml(
inputs: {a: "float32[264, 264]", images: "float32[2, 30, 30, 24]", q: "float32[2, 70, 24]", k: "float32[2, 72, 24]"}
functions:
  half(x): cast(x, float16)
  brain(x): cast(x, bfloat16)
  kept(x): x[argsort(range(shape(x)[0]) + cast(a[0, 0] * 0, int32))]
)yaml";

/// `macro` must be in the kernel's text, unless a GPU has run it.
void check_on_tensor_cores(const std::string& expression, const std::string& macro,
                           double tolerance) {
  INFO(expression);
  const std::string text = cat(tensor_inputs, "nodes:\n  y: |\n    ", expression, "\n");
  Loaded cpu(text, "cpu");
  const std::vector<Feed> feeds = random_feeds(cpu.graph(), {}, {}, 1);
  const bool has_gpu = shared_context().devices.find(parse_device_spec("gpu")).has_value();
  opencl::Api driver = unchanged_driver();
  if (!has_gpu) {
    driver.clGetDeviceInfo = info_with_tensor_cores;
    driver.clCreateProgramWithSource = program_with_model;
  }
  const ScopedValue changed(opencl::cl(), driver);
  Context context;
  SessionOptions options;
  options.placement.device = "opencl";
  const Tensor got = Loaded(text, context, options).run(feeds).at(0).tensor;
  CHECK(compare(got, {cpu.run(feeds).at(0).tensor}, {tolerance, tolerance}).value_or("") == "");
  if (has_gpu) return;
  check_contains(last_program, "mma.sync");
  check_contains(last_program, macro);
}

TEST_CASE("the tensor cores multiply 16-bit floats, whichever way those lie") {
  check_on_tensor_cores("relu(kept(half(a)) @ kept(half(a))[:, :248] + 1)",
                        "define MMA MMA_float16", 2e-3);
  check_on_tensor_cores(
      "matmul(kept(brain(a)), kept(brain(a)), transpose_a=true, transpose_b=true)",
      "define MMA MMA_bfloat16", 2e-2);
}

TEST_CASE("the tensor cores take operands that are not aligned") {
  check_on_tensor_cores(
      "conv2d(kept(half(images[..., :5])), kept(half(reshape(a[:245, :50], [7, 7, 5, 50]))), "
      "padding=SAME)",
      "define SENDS 0", 2e-3);
}

TEST_CASE("the split product is as accurate as float32") {
  check_on_tensor_cores("a @ a[::-1]", "define SPLITS 1", 3e-5);
}

TEST_CASE("the tensor cores attend") {
  check_on_tensor_cores(
      "attention(kept(half(q)), kept(half(k)), kept(half(k))[..., :16], is_causal=true, mask=k[:, "
      "None, :, 0] > -1)",
      "define PACK", 3e-3);
}

TEST_CASE("the portable product takes over if the driver refuses PTX") {
  static int refusals = 0;
  opencl::Api driver = unchanged_driver();
  driver.clGetDeviceInfo = info_with_tensor_cores;
  driver.clCreateProgramWithSource = [](auto context, auto count, const char** text, auto sizes,
                                        cl_int* status) {
    const char* broken = "this is no kernel";
    const bool has_ptx = std::strstr(*text, "mma.sync") != nullptr;
    refusals += has_ptx ? 1 : 0;
    return unchanged_driver().clCreateProgramWithSource(context, count, has_ptx ? &broken : text,
                                                        sizes, status);
  };
  const ScopedValue limited(opencl::cl(), driver);
  CHECK(tsrun_with({"eval", "max((ones([256, 256]) * one) @ (ones([256, 256]) + one))", "-ione=1.0",
                    "-dopencl"})
            .out == "512.0\n");
  CHECK(refusals == 1);
}

}  // namespace
}  // namespace tsrun

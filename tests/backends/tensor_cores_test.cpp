// The kernels for NVIDIA's tensor cores. On a CPU's driver, a model stands in for their
// instructions.

#include <cstring>

#include "core/scoped_value.h"
#include "tests/support/command.h"
#include "tests/support/evaluate.h"
#include "tests/support/nvidia_driver.h"
#include "tools/test/compare.h"

namespace tsrun {
namespace {

const std::string tensor_inputs = R"yaml(
inputs: {a: "float32[264, 264]", images: "float32[2, 30, 30, 24]", q: "float32[2, 70, 24]", k: "float32[2, 72, 24]", long: "float32[2, 400, 64]"}
constants: {zero: {dtype: uint8, data: [3]}, signed_zero: {dtype: int8, data: [-120]}}
functions:
  half(x): cast(x, float16)
  brain(x): cast(x, bfloat16)
  kept(x): x[argsort(range(shape(x)[0]) + cast(a[0, 0] * 0, int32))]
)yaml";

/// `macro` must be in the kernel's text, unless a GPU has run it. Without warps, the portable
/// kernel runs.
void check_on(cl_uint generation, const std::string& expression, const std::string& macro,
              double tolerance) {
  INFO(expression, " on generation ", generation);
  const std::string text = cat(tensor_inputs, "nodes:\n  y: |\n    ", expression, "\n");
  Loaded cpu(text, "cpu");
  const std::vector<Feed> feeds = random_feeds(cpu.graph(), {}, {}, 1);
  const ScopedValue changed(opencl::cl(), nvidia_driver(generation));
  Context context;
  SessionOptions options;
  options.placement.device = "opencl";
  const Tensor got = Loaded(text, context, options).run(feeds).at(0).tensor;
  CHECK(compare(got, {cpu.run(feeds).at(0).tensor}, {tolerance, tolerance}).value_or("") == "");
  if (has_gpu() || has_lone_items()) return;
  check_contains(last_modelled_program(), generation == hopper ? "wgmma" : "mma.sync");
  check_contains(last_modelled_program(), macro);
}

void check_on_both(const std::string& expression, const std::string& macro, double tolerance) {
  for (const cl_uint generation : {ampere, hopper})
    check_on(generation, expression, macro, tolerance);
}

TEST_CASE("the tensor cores multiply 16-bit floats, whichever way those lie") {
  check_on_both("relu(kept(half(a)) @ kept(half(a))[:, :248] + 1)", "define KIND float16", 2e-3);
  check_on_both("matmul(kept(brain(a)), kept(brain(a)), transpose_a=true, transpose_b=true)",
                "define KIND bfloat16", 2e-2);
  check_on(
      hopper,
      "conv2d(kept(half(images)), kept(half(reshape(a[:216, :48], [3, 3, 24, 48]))), padding=SAME)",
      "define SENDS 1", 2e-3);
}

TEST_CASE("the tensor cores take operands that are not aligned") {
  check_on(ampere,
           "conv2d(kept(half(images[..., :5])), kept(half(reshape(a[:245, :50], [7, 7, 5, 50]))), "
           "padding=SAME)",
           "define SENDS 0", 2e-3);
}

TEST_CASE("warpgroups multiply aligned copies of operands that are not aligned") {
  const std::string wide = "kept(half(tile(a[:259, :257], [1, 3])))";
  const std::string tall = "kept(half(tile(a[:257, :261], [3, 6])))";
  check_on(hopper, cat(wide, " @ ", tall, " / 8"), "aligned_copy1", 2e-3);
  check_on(hopper, cat("matmul(", tall, ", ", wide, ", transpose_a=true, transpose_b=true) / 8"),
           "aligned_copy1", 2e-3);
}

TEST_CASE("the tensor cores sum the products of bytes exactly") {
  // The sums pass 2^24, and the results are what they lack of a float's bits.
  const std::string rows =
      "cast(kept(quantize(tile(a[:250], [1, 2]), 0.05, cast(230, uint8))), int32) - cast(zero[0], "
      "int32)";
  const std::string columns =
      "cast(kept(quantize(tile(a[:, :136], [2, 1]), 0.05, cast(100, int8))), int32) - "
      "cast(signed_zero[0], int32)";
  check_on(ampere, cat("((", rows, ") @ (", columns, ")) % 64"), "define SUMS_INTEGERS 1", 0);
}

TEST_CASE("the split product is as accurate as float32") {
  check_on_both("a @ a[::-1]", "define SPLITS 1", 3e-5);
  check_on(hopper, "matmul(a[1:, 1:], a[2:, 1:], transpose_b=true)", "define SPLITS 1", 3e-5);
}

TEST_CASE("the tensor cores attend") {
  check_on(
      ampere,
      "attention(kept(half(q)), kept(half(k)), kept(half(k))[..., :16], is_causal=true, mask=k[:, "
      "None, :, 0] > -1)",
      "define PACK", 3e-3);
}

TEST_CASE("the tensor cores pass over the blocks that a mask hides, and no others") {
  // Query 5 sees no key, so its weights follow the products.
  const std::string heads =
      "kept(half(reshape(a[:40, :256], [2, 80, 64]))), kept(half(long)), kept(half(long * 2))";
  const std::string sees = "(range(400) < 200 + range(80)[:, None]) & (range(80)[:, None] != 5)";
  check_on_both(cat("attention(", heads, ", bias=half(where(", sees, ", 0.0, -1000.0)))"),
                "attention_ranges", 3e-3);
  check_on(hopper, cat("attention(", heads, ", mask=(range(400) >= 130) & (range(400) < 260))"),
           "attention_ranges", 3e-3);
}

TEST_CASE("plainer products take over if the driver refuses PTX") {
  static int refusals = 0;
  opencl::Api driver = unchanged_driver();
  driver.clGetDeviceInfo = nvidia_driver(hopper).clGetDeviceInfo;
  driver.clCreateProgramWithSource = [](auto context, auto count, const char** text, auto sizes,
                                        cl_int* status) {
    const char* broken = "this is no kernel";
    const bool has_ptx = std::strstr(*text, "mma.sync") != nullptr;
    refusals += has_ptx ? 1 : 0;
    return unchanged_driver().clCreateProgramWithSource(context, count, has_ptx ? &broken : text,
                                                        sizes, status);
  };
  const ScopedValue limited(opencl::cl(), driver);
  CHECK(tsrun_with({"eval", "max((ones([1024, 1024]) * one) @ (ones([1024, 1024]) + one))",
                    "-ione=1.0", "-dopencl"})
            .out == "2048.0\n");
  CHECK(refusals == (has_lone_items() ? 0 : 2));
}

}  // namespace
}  // namespace tsrun

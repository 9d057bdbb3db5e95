// The real OpenCL back end, over a driver whose calls are made to fail.

#include "backends/opencl/api.h"
#include "core/current_error.h"
#include "core/scoped_value.h"
#include "tests/support/command.h"
#include "tests/support/driver.h"
#include "tests/support/evaluate.h"
#include "tests/support/files.h"
#include "tests/support/scoped_cache.h"

using namespace tsrun;

namespace {

using opencl::Api;
using opencl::cl;

const Api& real_driver() {
  REQUIRE(opencl::load_api());
  static const Api api = cl();
  return api;
}

cl_int info_of_a_gpu(cl_device_id device, cl_device_info what, std::size_t size, void* value,
                     std::size_t* used) {
  const cl_int status = real_driver().clGetDeviceInfo(device, what, size, value, used);
  if (what == CL_DEVICE_TYPE && value != nullptr)
    *static_cast<cl_device_type*>(value) = CL_DEVICE_TYPE_GPU;
  return status;
}

struct Failure {
  std::string message;
  Api driver = real_driver();
};

/// In each, every device claims to be a GPU.
std::vector<Failure> failures() {
  std::vector<Failure> all = {{"OpenCL failed to open gpu:0: the device is not available"},
                              {"OpenCL failed to compile kernels for gpu:0"},
                              {"on gpu:0: the device is out of memory"},
                              {"OpenCL failed to launch a kernel: the device is out of resources"},
                              {"OpenCL failed to copy from the device"}};
  all[0].driver.clCreateContext = [](auto, auto, auto, auto, auto, cl_int* status) {
    *status = CL_DEVICE_NOT_AVAILABLE;
    return cl_context();
  };
  all[1].driver.clBuildProgram = [](auto...) { return CL_BUILD_PROGRAM_FAILURE; };
  all[2].driver.clCreateBuffer = [](auto, auto, auto, auto, cl_int* status) {
    *status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return cl_mem();
  };
  all[3].driver.clEnqueueNDRangeKernel = [](auto...) { return CL_OUT_OF_RESOURCES; };
  all[4].driver.clEnqueueReadBuffer = [](auto...) { return CL_OUT_OF_RESOURCES; };
  for (Failure& failure : all) failure.driver.clGetDeviceInfo = info_of_a_gpu;
  return all;
}

}  // namespace

TEST_CASE("a failure of a device that was asked for is a clear error") {
  for (const Failure& failure : failures()) {
    const ScopedValue failing(cl(), failure.driver);
    const Outcome outcome = tsrun_with({"eval", "x * 21", "-ix=[1, 2]", "-dgpu"});
    CHECK(outcome.code == 3);
    check_contains(outcome.err, failure.message);
    check_contains(outcome.err, "--device cpu runs without OpenCL");
  }
}

TEST_CASE("under auto the CPU takes over, with one warning") {
  const std::string model = R"(
inputs: {x: 'float32[256, 256]'}
nodes:
  y: sum(x @ x @ x @ x @ x @ x * 0) + 7
)";
  for (const Failure& failure : failures()) {
    const ScopedValue failing(cl(), failure.driver);
    Context context({.threads = 1});
    std::vector<std::string> warnings;
    Loaded loaded(
        model, context,
        {.placement = {.expected_runs = 1'000'000'000},
         .on_failed_device = [&](const Error& why) { warnings.push_back(why.message()); }});
    const std::vector<Feed> feeds = random_feeds(loaded.graph(), {}, {}, 1);
    for (int run = 0; run < 2; ++run) CHECK(loaded.run(feeds).at(0).tensor.number_at(0) == 7);
    REQUIRE(warnings.size() == 1);
    check_contains(warnings[0], failure.message);
    CHECK_FALSE(context.devices.would_upload_early(feeds[0].literal.tensor));
  }
}

TEST_CASE("each command that may choose a GPU goes on without it") {
  const TempDir folder;
  // Enough work for `auto`, in a branch that is not taken.
  const std::string model = folder.write("model.yaml", R"(
inputs: {x: 'float32[]'}
variables: {w: 1.0}
nodes:
  square: fill([4096, 4096], x)
  heavy: sum(square @ square)
  y: cond(sin(x) > 2, heavy, x * 21)
  step: assign_add(w, y)
tests: [{feeds: {x: 2}, expect: {y: 42}}]
)");
  const std::string rows = folder.write("rows.csv", "x\n2\n");
  for (const Failure& failure : failures()) {
    const ScopedValue failing(cl(), failure.driver);
    for (const std::vector<std::string>& arguments : std::vector<std::vector<std::string>>{
             {"run", model, "-ix=2", "-fy", "--threads=1"},
             {"batch", model, rows, "-fy", "--threads=1"},
             {"train", model, "-ix=2", "-fy", "--step=step", "--threads=1"}}) {
      const Outcome outcome = tsrun_with(arguments);
      INFO(arguments[0], ": ", failure.message, "\n", outcome.err);
      CHECK(outcome.code == 0);
      check_contains(outcome.out, "42");
      check_contains(outcome.err, "; the CPU takes over\n");
    }
  }
}

TEST_CASE("bench times the CPU, and says so, if the GPU that auto chose fails") {
  const TempDir folder;
  const std::string model =
      folder.write("model.yaml", "inputs: {x: 'float32[256, 256]'}\nnodes: {y: x @ x @ x @ x}");
  for (const Failure& failure : failures()) {
    const ScopedValue failing(cl(), failure.driver);
    const Outcome outcome =
        tsrun_with({"bench", model, "--random-feeds", "--runs=1", "--threads=1"});
    INFO(failure.message, "\n", outcome.err);
    CHECK(outcome.code == 0);
    check_contains(outcome.out, " on cpu");
    check_contains(outcome.err, "; the CPU takes over\n");
  }
}

TEST_CASE("auto counts no kernel that the GPU has cached") {
  Api driver = real_driver();
  driver.clGetDeviceInfo = info_of_a_gpu;
  const ScopedValue as_gpu(cl(), driver);
  const TempDir cache;
  const ScopedCache cached(cache.path());
  const auto choice_for = [](const std::string& expression) {
    Context context({.threads = 1});
    Loaded model("inputs: {x: 'float32[65536]'}\nnodes:\n  y: " + expression, context,
                 {.placement = {.expected_runs = 1'000'000'000}});
    return model.plan().placement().automatic_choice;
  };
  check_contains(choice_for("sin(cumsum(cos(x)))"), "with 3 kernels to compile");
  check_contains(choice_for("sin(cumsum(cos(x)))"), "with 0 kernels to compile");
  check_contains(choice_for("tanh(cumsum(cos(x)))"), "with 1 kernel to compile");
}

TEST_CASE("a kernel cache that is garbage, read-only or shared only costs time") {
  const TempDir folder;
  const std::string run = "TSRUN_CACHE_DIR=cache tsrun eval -d opencl '[1, 2] * 21'";
  const auto check_runs = [&](const std::string& command, int times) {
    const Outcome outcome = capped_shell(folder.path(), command, 4);
    INFO(command);
    CHECK(outcome.out == join(std::vector<std::string>(times, "[21, 42]\n"), ""));
    CHECK(outcome.err == "");
  };
  check_runs(cat("for i in 1 2 3 4; do ", run, " & done; wait; ", run), 5);
  // The program, its kernel, and for a GPU what `auto` must know of it.
  CHECK(capped_shell(folder.path(), "ls -A cache | wc -l").out == (has_gpu() ? "3\n" : "2\n"));
  check_runs(
      "for f in cache/*; do printf 'not this' | dd of=$f bs=1 seek=$(($(wc -c <$f) - 99)) "
      "conv=notrunc status=none; done; " +
          run,
      1);
  check_runs("for f in cache/*; do : >$f; done; " + run, 1);
  check_runs("for f in cache/*; do rm $f; mkdir $f; done; " + run, 1);
  // Permissions do not bind root, but this folder takes no file from anyone.
  check_runs("rm -r cache; ln -s /proc cache; " + run, 1);
}

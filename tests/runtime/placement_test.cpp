#include <doctest/doctest.h>

#include "runtime/job_forecast.h"
#include "runtime/placement_log.h"
#include "tests/support/command.h"
#include "tests/support/evaluate.h"
#include "tests/support/files.h"
#include "tests/support/pretend_gpu.h"

using namespace tsrun;

namespace {

int searches = 0;
int& uploads = PretendGpu::uploads;

Context with_a_gpu() {
  searches = uploads = 0;
  return Context({.threads = 2}, [](const DeviceOptions& /*options*/) {
    ++searches;
    std::vector<std::unique_ptr<Device>> found;
    found.push_back(std::make_unique<PretendGpu>());
    return found;
  });
}

std::string log_of(const std::string& model, const PlacementOptions& options = {}) {
  Context context = with_a_gpu();
  return placement_log(Loaded(model, context, {options}).plan());
}

}  // namespace

TEST_CASE("the placement example sends its two constants to the GPU") {
  CHECK(log_of(std::string(read_file(example_model("matmul.json")).view())) ==
        "a : cpu\n"
        "b : cpu\n"
        "c : gpu:0\n"
        "transfer a cpu -> gpu:0 (float32[2, 3], 24 B)\n"
        "transfer b cpu -> gpu:0 (float32[3, 2], 24 B)\n"
        "fetch c gpu:0 -> cpu (float32[2, 2], 16 B)\n");
}

TEST_CASE("constants cross once, and feeds in each run") {
  Context context = with_a_gpu();
  Loaded model("inputs: {x: 'int32[2]'}\nnodes:\n  y: x * [3, 4]", context, {{"gpu"}});
  for (int i = 0; i < 5; ++i)
    CHECK(model.fetch("y", cat("x: [1, ", i, "]")) == cat("int32[2] [3, ", 4 * i, "]"));
  CHECK(uploads == 1 + 5);
}

TEST_CASE("scopes and function calls pass their device on") {
  const std::string log = log_of(R"(
inputs: {x: 'float32[4]'}
functions: {twice(v): v + v}
nodes:
  head:
    device: /job:localhost/gpu:0
    nodes:
      a: twice(x)
      b: {expr: exp(a), device: '/ts:ruby:cpu'}
      size: shape(x)[0] // 2
      c: reshape(b * a, [size, -1])
)",
                                 {"cpu"});
  check_contains(log, "x : cpu\nhead/a : gpu:0\nhead/b : cpu\n");
  check_contains(log, "head/size : cpu (folded on the host)\n");
  check_contains(log,
                 "transfer head/a gpu:0 -> cpu (float32[4], 16 B)\ntransfer head/b cpu -> gpu:0");
}

TEST_CASE("the log says why a node moved, and strict placement refuses to move it") {
  const std::string wide =
      "inputs: {x: 'float64[2]'}\nnodes:\n  y: cast(x + 1, float32)\n  z: y * 2";
  check_contains(log_of(wide, {"gpu"}),
                 "y : cpu (cannot run on gpu:0: it has no float64)\nz : gpu:0\n");
  check_says(error_of([&] {
               log_of(wide, {"gpu", true});
             }),
             "node 'y' cannot run on gpu:0: it has no float64");

  const std::string absent = "nodes: {y: {expr: range(2), device: '/gpu:1'}}";
  check_contains(log_of(absent, {"gpu"}),
                 "y : gpu:0 (asked for /gpu:1, which this machine lacks)\n");
  check_says(error_of([&] { log_of(absent, {"cpu", true}); }), "there is no device '/gpu:1'");
  check_says(error_of([&] { log_of(absent, {"gpu:1"}); }), "its devices are cpu, gpu:0");
}

TEST_CASE("auto looks for a GPU only when one could win") {
  const std::string model = "inputs: {x: 'float32[200, 200]'}\nnodes: {y: x @ x}";
  check_contains(log_of(model), "y : cpu\n");
  CHECK(searches == 0);
  check_contains(log_of(model, {.expected_runs = 100'000}), "y : gpu:0\n");
}

TEST_CASE("auto counts equal layers once, and different ones each") {
  const auto layers = [](int widening) {
    std::string model = "inputs:\n  y0: float32[64, 256]\n";
    std::string nodes = "nodes:\n";
    for (int i = 0; i < 30; ++i) {
      model +=
          cat("  w", i, ": float32", Shape{256 + i * widening, 256 + (i + 1) * widening}, "\n");
      nodes += cat("  y", i + 1, ": y", i, " @ w", i, "\n");
    }
    return log_of(model + nodes, {.expected_runs = 1500});
  };
  check_contains(layers(0), "with 1 kernel to compile");
  check_contains(layers(1), "auto: the work is too little to pay for compiling 30 kernels");
  CHECK(searches == 0);
}

TEST_CASE("auto weighs a loop by the sizes of its later trips") {
  const auto choice_for = [](const std::string& next) {
    return log_of(cat(R"(
inputs: {prompt: 'float32[300, 1024]', w: 'float32[1024, 1024]'}
functions:
  more(count, x): count < 2
  step(count, x): '[count + 1, )",
                      next, R"(]'
nodes:
  y: while(more, step, [0, prompt])[1]
)"),
                  {.expected_runs = 5});
  };
  check_contains(choice_for("(x @ w)[-1:]"), "auto: the work is too little");
  check_contains(choice_for("concat([x @ w, x[:9]], axis=0)"), "auto: it should take");
}

TEST_CASE("device names") {
  Context context = with_a_gpu();
  const auto find = [&](const char* spec) {
    return context.devices.find(parse_device_spec(spec)).value_or(-1);
  };
  for (const char* spec :
       {"cpu", "/cpu:0", "/device:CPU:0", "/ts:ruby:cpu", "job:localhost/ts:ruby:cpu"})
    CHECK(find(spec) == 0);
  for (const char* spec : {"gpu", "GPU:0", "/device:GPU:0", "opencl", "opencl:0", "opencl:apple:0",
                           "/ts:opencl:apple_pie"})
    CHECK(find(spec) == 1);
  for (const char* spec :
       {"gpu:1", "cpu:1", "/ts:opencl:apple:1", "opencl:nvidia:0", "/device:TPU:0"})
    CHECK(find(spec) == -1);
  check_says(error_of([] { parse_device_spec("opnecl"); }), "did you mean 'opencl'?");
}

TEST_CASE("the forecast of compiling leaves out what works on strings") {
  const auto kernels = [](const std::string& more) {
    Loaded model("inputs: {x: 'float32[4, 2]'}\nnodes:\n  best: argmax(x, axis=1)\n" + more);
    return forecast_compiling(model.plan().program(), {}, 1).kernels;
  };
  CHECK(kernels("  label: gather(['no', 'yes'], best)") <= kernels(""));
}

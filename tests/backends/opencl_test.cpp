#include <doctest/doctest.h>

#include "backends/opencl/program_cache.h"
#include "tests/support/command.h"
#include "tests/support/driver.h"
#include "tests/support/evaluate.h"
#include "tests/support/files.h"
#include "tests/support/scoped_cache.h"
#include "tools/test/compare.h"

using namespace tsrun;

namespace {

void check_against_cpu(const std::string& text) {
  Loaded cpu(text, "cpu");
  const auto feeds = random_feeds(cpu.graph(), {}, {}, 3);
  const auto want = cpu.run(feeds);
  const auto got = Loaded(text, "opencl").run(feeds);
  for (std::size_t i = 0; i < want.size(); ++i) {
    INFO(want[i].name);
    CHECK(compare(got[i].tensor, {want[i].tensor}, {1e-5, 3e-5}).value_or("") == "");
  }
}

}  // namespace

TEST_CASE("each tile size of the OpenCL product agrees with the CPU, at ragged edges") {
  const std::string text = R"(
inputs:
  a: float32[300, 77]
  b: float32[77, 290]
  batch: float32[3, 70, 41]
  long: float32[5, 9000]
nodes:
  large: relu(a @ b + b[0])
  transposed: matmul(b, a[::-1], transpose_a=true, transpose_b=true)
  medium: matmul(batch[:, :60], batch[:, :50], transpose_b=true)
  small: batch[:, :20, :33] @ a[:33, :19]
  tiny: a[:5, :3] @ b[:3, :7]
  vector: a @ b[:, 0]
  split: matmul(long, long, transpose_b=true) / 100
  wide: cast(a, float64) @ cast(b, float64)
  whole: cast(a * 99999, int32) @ cast(b * 99999, int32)
)";
  check_against_cpu(text);
}

TEST_CASE("work-items that take several points agree with the CPU, at ragged edges") {
  check_against_cpu(R"(
inputs:
  large: float32[1501, 1511]
  cube: float32[3, 70, 90]
  wide: float64[5, 700]
nodes:
  streamed: sigmoid(large) * large[::-1] + large[0]
  turned: transpose(cube, [0, 2, 1]) * 2
  turned_far: transpose(cube[:, :, :30], [2, 0, 1]) + 1
  long_rows: layer_norm(large[:9])
  short_rows: softmax(cube[..., :5])
  middling_rows: log_softmax(cube)
  wide_rows: softmax(wide)
)");
}

TEST_CASE("maps and rows that are read as vectors agree with the CPU, at any offset") {
  check_against_cpu(R"(
inputs:
  large: float32[1501, 1512]
  rows: float32[37, 1000]
nodes:
  streamed: sigmoid(large) * large[::-1] + large[0] - large[:, :1]
  shifted: large[:, 4:] + large[:, 1:-3]
  backwards: large[:, ::-1] + large
  narrowed: cast(large * 8, int8)
  flags: large > 0
  halves: cast(large, float16)
  joined: concat([large[:, :1000] * 2, large[:, :1001] + 1, large[:, :1003] - 1], axis=1)
  normed: gelu(layer_norm(rows))
  short_rows: softmax(rows[:, 4:12])
  wide_rows: softmax(cast(rows, float64))
)");
}

TEST_CASE("products with aligned operands, and large ones, agree with the CPU") {
  check_against_cpu(R"(
inputs:
  a: float32[1100, 72]
  b: float32[72, 1028]
  images: float32[2, 20, 24, 8]
  filter: float32[3, 3, 8, 36]
nodes:
  largest: a @ b
  turned: matmul(b[:, :200], a[:300], transpose_a=true, transpose_b=true)
  shifted: a[:200, 1:69] @ b[:68, 2:130]
  narrow: a @ b[:, :12]
  convolved: convolution(images, filter, padding='SAME', strides=[2, 1])
  pooled: max_pool(images, 3, strides=2, padding='SAME')
)");
}

TEST_CASE("a product has infinities and NaN where the CPU has them") {
  check_against_cpu(R"(
inputs: {a: 'float32[512, 128]', b: 'float32[128, 512]'}
nodes:
  odd: where(a > 3.5, a / 0, where(a < -4, 0 / (a - a), a))
  y: odd @ b
)");
}

TEST_CASE("PoCL with tiny work-groups gives the same results") {
  const Outcome outcome = shell(
      "POCL_MAX_WORK_GROUP_SIZE=4 tsrun eval -d opencl:pocl 'sum(reshape(range(900), [30, 30]) @ "
      "ones([30, 30], int32))'");
  CHECK(outcome.out == "12136500\n");
}

TEST_CASE("faults are reported alike on both back ends, and leave the device usable") {
  for (const std::string& device : back_ends) {
    Loaded model(
        "inputs: {i: 'int32[2]'}\nnodes:\n  a: 6 // i\n  b: gather([5, 6, 7], i)\n  c: 2 ** i",
        device);
    const Error zero = error_of([&] { model.fetch("a", "i: [1, 0]"); });
    CHECK(zero.kind() == Error::Kind::Runtime);
    check_says(zero, "model.yaml:3:8: error: node 'a': integer division by zero");
    check_says(error_of([&] { model.fetch("b", "i: [1, 3]"); }),
               "node 'b': index 3 is out of range for an axis of size 3");
    check_says(error_of([&] { model.fetch("b", "i: [-1, 0]"); }), "index -1 is out of range");
    check_says(error_of([&] { model.fetch("c", "i: [1, -1]"); }), "negative power");
    CHECK(model.fetch("a", "i: [1, 2]") == "int32[2] [6, 3]");
  }
}

TEST_CASE("of many indices out of range, both back ends report the first") {
  for (const std::string& device : back_ends) {
    Loaded model(R"(
nodes:
  places: where(range(50000) < 20000, 0, 70000 - range(50000))
  picked: gather([5, 6, 7], places)
  put: unsorted_segment_sum(places, places, 3)
)",
                 device);
    for (const char* node : {"picked", "put"})
      check_says(error_of([&] { model.fetch(node); }), "index 50000 is out of range");
  }
}

TEST_CASE("compiled programs are cached on disk, and a damaged entry only costs time") {
  const TempDir cache;
  const std::string command =
      cat("TSRUN_CACHE_DIR=", cache.path(), " tsrun eval -d opencl '[1, 2] * 21'");
  const auto identity_of_entries = [&] {
    return shell(cat("stat -c %i.%s ", cache.path(), "/*")).out;
  };
  CHECK(shell(command).out == "[21, 42]\n");
  const std::string first = identity_of_entries();
  CHECK(std::ranges::count(first, '\n') >= 2);  // The kernel, its program, and a GPU's limits.
  CHECK(shell(command).out == "[21, 42]\n");
  CHECK(identity_of_entries() == first);

  shell(cat("truncate -s -100 ", cache.path(), "/*"));
  const std::string damaged = identity_of_entries();
  CHECK(shell(command).out == "[21, 42]\n");
  CHECK(identity_of_entries() != damaged);
  CHECK(shell("TSRUN_CACHE_DIR=/dev/null/no tsrun eval -d opencl '[1, 2] * 21'").out ==
        "[21, 42]\n");
}

TEST_CASE("a changed model compiles only the kernels that changed") {
  const TempDir cache;
  const ScopedCache cached(cache.path());
  const auto counts_for = [](const std::string& last) {
    Context context;
    const std::string text =
        "inputs: {x: 'int32[3]'}\nnodes:\n  a: cumsum(cumsum(x))\n  b: " + last;
    CHECK(Loaded(text, context, {.placement = {"opencl"}}).fetch("b", "x: [1, 2, 3]") ==
          Loaded(text).fetch("b", "x: [1, 2, 3]"));
    const BuildCounts counts = opencl_device_of(context).build_counts();
    return cat(counts.compiled_kernels, " compiled, ", counts.loaded_kernels, " loaded");
  };
  CHECK(counts_for("a * 5") == "2 compiled, 0 loaded");
  CHECK(counts_for("a * 7") == "0 compiled, 2 loaded");
  CHECK(counts_for("a + 7") == "1 compiled, 1 loaded");
}

TEST_CASE("the cache drops what was used longest ago") {
  const TempDir folder;
  const opencl::ProgramCache cache(folder.path(), 2500);
  const std::string binary(1000, 'x');
  cache.store("first", binary);
  cache.store("second", binary);
  shell(cat("touch -d yesterday ", folder.path(), "/*"));
  CHECK(cache.load("first") == binary);
  cache.store("third", binary);
  cache.trim();
  CHECK(cache.load("first") == binary);
  CHECK(!cache.load("second"));
}

TEST_CASE("without a driver the CPU works as before") {
  const TempDir no_drivers;
  const std::string tsrun =
      cat("unset OCL_ICD_FILENAMES; OCL_ICD_VENDORS=", no_drivers.path(), " tsrun ");
  check_contains(shell(tsrun + "models/matmul.json").out, "[49.0, 64.0]");
  CHECK(std::ranges::count(shell(tsrun + "devices").out, '\n') == 2);
  const Outcome named = shell(tsrun + "eval 1 -d opencl");
  CHECK(named.code == 2);
  check_contains(named.err, "no OpenCL driver was found");
}

TEST_CASE("a small job loads no OpenCL library") {
  check_contains(shell("LD_DEBUG=files tsrun devices").err, "libOpenCL");
  CHECK(shell("LD_DEBUG=files tsrun models/mlp.yaml --random-feeds").err.find("libOpenCL") ==
        std::string::npos);
}

TEST_CASE("one graph can span two of PoCL's devices") {
  const TempDir folder;
  const std::string model = folder.write("model.yaml", R"(
nodes:
  a: {expr: range(3) * 2, device: 'opencl:pocl:0'}
  b: {expr: a + 1, device: 'opencl:pocl:1'}
)");
  const Outcome outcome = shell(
      cat("POCL_DEVICES='pthread basic' tsrun --strict-placement --log-device-placement ", model));
  CHECK(outcome.out == "b: int32[3] = [1, 3, 5]\n");
  check_contains(outcome.err, " -> cpu (int32[3], 12 B)\ntransfer a cpu -> opencl:");
}

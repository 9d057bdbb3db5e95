// OpenCL kernels whose sizes are arguments: their results, and how often they are compiled.

#include <doctest/doctest.h>

#include <random>

#include "backends/opencl/kernel_source.h"
#include "tests/support/driver.h"
#include "tests/support/evaluate.h"
#include "tests/support/sanitizers.h"
#include "tools/test/compare.h"

using namespace tsrun;

namespace {

SessionOptions all_open_on(const std::string& device) {
  return {.placement = {.device = device, .expected_runs = 100}, .open_sizes = OpenSizes::All};
}

/// Runs a model at each of the sizes, with one session on each back end.
void check_at_sizes(const std::string& text, const std::vector<DimensionSizes>& all,
                    Context& context = shared_context()) {
  Loaded cpu(text, shared_context(), {.placement = {"cpu"}, .open_sizes = OpenSizes::None});
  Loaded opencl(text, context, all_open_on("opencl"));
  for (const DimensionSizes& sizes : all) {
    const std::vector<Feed> feeds = random_feeds(cpu.graph(), {}, sizes, 3);
    const std::vector<NamedTensor> want = cpu.run(feeds);
    const std::vector<NamedTensor> got = opencl.run(feeds);
    for (std::size_t i = 0; i < want.size(); ++i) {
      INFO(text, want[i].name, " for ", cat(feeds[0].literal.tensor.shape()));
      CHECK(compare(got.at(i).tensor, {want[i].tensor}, {1e-4, 1e-4}).value_or("") == "");
    }
  }
}

/// A chain of ops on a tensor of three axes. Each takes any sizes, and keeps the values small.
std::string random_chain(unsigned seed) {
  static const std::vector<std::string> steps = {
      "tanh($) + cast(shape($)[#], float32) / 64",
      "transpose($, [1, 2, 0]) * 0.75",
      "$[::-1, 1:] - $[:, :-1]",
      "$[:, ::2, ::-1]",
      "$ - tanh(sum($, axis=#, keepdims=true) / 64)",
      "softmax($, axis=#)",
      "tanh(matmul($, $, transpose_b=true) / 16)",
      "tanh(matmul($, $, transpose_a=true) / 16)",
      "concat([$, sin($)], axis=#)",
      "pad($, [[0, 1], [2, 0], [0, 0]])",
      "cumsum($, axis=#) / 64",
      "sort($, axis=#)",
      "gather($, range(shape($)[#]) // 2, axis=#)",
      "unsorted_segment_sum($, range(shape($)[0]) % 3, 3) / 8",
      "sin($ + cast(range(shape($)[2]), float32))",
      "reshape(transpose($, [0, 2, 1]), shape($))"};
  std::mt19937_64 engine(seed);
  std::string text = "inputs: {n0: 'float32[N, L, 8]'}\nnodes:\n";
  // Four neighbouring seeds have each step between them.
  for (std::size_t i = 0; i < 6; ++i) {
    const std::size_t step = i % 3 == 2 ? engine() : seed + 4 * (i - i / 3);
    const std::string on_axis = join(split(steps[step % steps.size()], '#'), cat(engine() % 3));
    text += cat("  n", i + 1, ": '", join(split(on_axis, '$'), cat("n", i)), "'\n");
  }
  return text;
}

}  // namespace

TEST_CASE("random graphs with open sizes agree with the CPU") {
  std::vector<DimensionSizes> sizes;
  for (const auto& [n, l] : {std::pair(5, 7), {1, 1}, {0, 3}, {3, 0}, {1, 6}, {9, 1}, {34, 41}})
    sizes.push_back({{"N", n}, {"L", l}});
  for (unsigned seed = 0; seed < (is_sanitized() ? 1 : 4); ++seed)
    check_at_sizes(random_chain(seed), sizes);
}

TEST_CASE("the variants for long rows agree with the CPU") {
  check_at_sizes(R"(
inputs: {x: 'float32[3, L]'}
nodes:
  streamed: x * 3 + x[::-1]
  turned: transpose(tile(x, [9, 1]) * 3)
  rows: softmax(x) * 100
  split: mean(x, axis=1)
  place: argmax(x, axis=1)
  running: cumsum(x, axis=1) / 1000
  sorted: sort(x[0])
)",
                 {{{"L", 200}}, {{"L", 100'000}}, {{"L", 100'001}}, {{"L", 199}}});
}

TEST_CASE("convolutions of images of any size agree with the CPU") {
  check_at_sizes(R"(
inputs: {x: 'float32[N, H, W, 4]'}
nodes:
  filter: reshape(sin(cast(range(288), float32)), [3, 3, 4, 8])
  y: max_pool(convolution(x, filter, padding='SAME', strides=2), 3, strides=1, padding='SAME')
  back: gradient(avg_pool(x, 2, strides=1, padding='SAME'), x)
)",
                 {{{"N", 2}, {"H", 9}, {"W", 14}},
                  {{"N", 1}, {"H", 1}, {"W", 1}},
                  {{"N", 3}, {"H", 64}, {"W", 53}}});
}

TEST_CASE("a size whose formula is nearly too long to work with gives right results") {
  std::string text = "inputs: {x0: 'float32[N]'}\nnodes:\n";
  for (int i = 0; i < 11; ++i)
    text += cat("  x", i + 1, ": concat([x", i, "[::3], x", i, "[::2]], axis=0)\n");
  Context context;
  check_at_sizes(text + "  y: sum(x11)", {{{"N", 500}}, {{"N", 900}}}, context);
  CHECK(opencl_device_of(context).build_counts().builds == 1);
}

TEST_CASE("a bad index is reported with the size of this run") {
  Loaded model("inputs: {x: 'int32[N]'}\nnodes:\n  y: gather(x, x)", shared_context(),
               all_open_on("opencl"));
  CHECK(model.fetch("y", "x: [1, 0]") == "int32[2] [0, 1]");
  CHECK_THROWS_WITH(model.fetch("y", "x: [0, 1, 5]"), doctest::Contains("for an axis of size 3"));
}

TEST_CASE("indices are wide only at the sizes that need it") {
  Loaded model("inputs: {x: 'float32[N, 4]'}\nnodes:\n  y: x + 1", shared_context(),
               all_open_on("cpu"));
  const Kernel& kernel = model.plan().schedule().kernels.at(0);
  const auto rows = [&](std::int64_t count) {
    Bindings sizes;
    for (const Symbol* symbol : kernel.symbols) sizes.bind(symbol, symbol->name == "N" ? count : 4);
    return sizes;
  };
  const opencl::Variant narrow = opencl::write_variant(kernel, {}, rows(1 << 20));
  CHECK(narrow.source.text.starts_with("#define INDEX uint"));
  CHECK(opencl::all_hold(narrow.guards, rows((1 << 29) - 1)));
  CHECK(!opencl::all_hold(narrow.guards, rows(1 << 29)));
  CHECK(opencl::write_variant(kernel, {}, rows(1 << 29))
            .source.text.starts_with("#define INDEX ulong"));
}

TEST_CASE("100 lengths take a few builds, and one copy of the weights") {
  Context context;
  std::vector<DimensionSizes> lengths;
  for (int length = 1; length <= 100; ++length) lengths.push_back({{"L", length}});
  check_at_sizes(R"(
inputs: {x: 'float32[L, 16]'}
nodes:
  weights: reshape(sin(cast(range(1048576), float32)), [-1, 16])
  keys: gather(weights, argmax(x, axis=1) * 999) + x
  y: softmax(matmul(x, keys, transpose_b=true)) @ keys
)",
                 lengths, context);
  const Device& device = opencl_device_of(context);
  CHECK(device.build_counts().builds <= 4);
  CHECK(device.build_counts().compiled_kernels <= 16);
  CHECK(device.peak_bytes() >= 4 << 20);
  CHECK(device.peak_bytes() < 5 << 20);
}

TEST_CASE("500 trips with a growing state take a few builds, and one copy of the weights") {
  const std::string text = R"(
inputs: {first: 'float32[1, 16]', weights: 'float32[65536, 16]'}
functions:
  more(past): shape(past)[0] <= 500
  step(past):
    nodes:
      attended: softmax(matmul(past[-1:], past, transpose_b=true)) @ past
      row: weights[shape(past)[0]]
    returns: concat([past, attended / 2 + row], axis=0)
nodes:
  y: while(more, step, [first])
)";
  Context context;
  Loaded cpu(text);
  const std::vector<Feed> feeds = random_feeds(cpu.graph(), {}, {}, 1);
  const Tensor got = Loaded(text, context, {.placement = {"opencl"}}).run(feeds).at(0).tensor;
  CHECK(got.shape() == Shape{501, 16});
  CHECK(compare(got, {cpu.run(feeds)[0].tensor}, {1e-3, 1e-3}).value_or("") == "");
  const Device& device = opencl_device_of(context);
  CHECK(device.build_counts().builds <= 6);
  CHECK(device.build_counts().compiled_kernels <= 20);
  CHECK(device.peak_bytes() >= 4 << 20);
  CHECK(device.peak_bytes() < 5 << 20);
}

TEST_CASE("kernels whose sizes depend on data are built with the others") {
  Context context;
  Loaded model(R"(
inputs: {x: 'float32[20]'}
nodes:
  kept: boolean_mask(x, x > 0)
  y: cumsum(sort(kept * 3)) - max(kept)
)",
               context, {.placement = {"opencl"}});
  for (int seed = 0; seed < 5; ++seed) model.run(random_feeds(model.graph(), {}, {}, seed));
  CHECK(opencl_device_of(context).build_counts().builds <= 2);
}

TEST_CASE("1000 slices and constants are a few kernels") {
  std::string text = "inputs: {x: 'float32[2000]'}\nnodes:\n";
  for (int i = 0; i < 1000; ++i)
    text += cat("  y", i, ": x[", i, ":", 2 * i + 2, "] / ", i + 3, " + ", i, ".25\n");
  Context context;
  Loaded cpu(text);
  const std::vector<Feed> feeds = random_feeds(cpu.graph(), {}, {}, 1);
  const std::vector<NamedTensor> want = cpu.run(feeds);
  const std::vector<NamedTensor> got = Loaded(text, context, {.placement = {"opencl"}}).run(feeds);
  for (std::size_t i = 0; i < want.size(); ++i) CHECK(identical(got.at(i).tensor, want[i].tensor));
  CHECK(opencl_device_of(context).build_counts().builds == 1);
  CHECK(opencl_device_of(context).build_counts().compiled_kernels <= 3);
}

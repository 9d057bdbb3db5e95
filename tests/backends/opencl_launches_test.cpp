// What spares the host's time: kernels that share a launch, shared builds, and early uploads.

#include "backends/opencl/hopper_ptx.h"
#include "core/scoped_value.h"
#include "kernels/cpu/thread_pool.h"
#include "tests/support/command.h"
#include "tests/support/driver.h"
#include "tests/support/evaluate.h"
#include "tests/support/nvidia_driver.h"
#include "tools/test/compare.h"

namespace tsrun {
namespace {

int launches_so_far = 0;
std::size_t bytes_written_so_far = 0;

opencl::Api counting_driver() {
  opencl::Api driver = unchanged_driver();
  driver.clEnqueueNDRangeKernel = [](auto... arguments) {
    ++launches_so_far;
    return unchanged_driver().clEnqueueNDRangeKernel(arguments...);
  };
  driver.clEnqueueWriteBuffer = [](auto queue, auto buffer, cl_bool waits, auto offset,
                                   std::size_t size, auto... rest) {
    bytes_written_so_far += waits == CL_TRUE ? size : 0;
    return unchanged_driver().clEnqueueWriteBuffer(queue, buffer, waits, offset, size, rest...);
  };
  return driver;
}

SessionOptions often_on_opencl(OpenSizes open = OpenSizes::None) {
  return {.placement = {.device = "opencl", .expected_runs = 100}, .open_sizes = open};
}

/// Gives the launches of a second run.
int check_beside_cpu(Loaded& opencl, const std::string& text, const DimensionSizes& sizes = {}) {
  Loaded cpu(text, "cpu");
  const std::vector<Feed> feeds = random_feeds(cpu.graph(), {}, sizes, 1);
  const std::vector<NamedTensor> want = cpu.run(feeds);
  opencl.run(random_feeds(cpu.graph(), {}, sizes, 2));
  const ScopedValue counting(opencl::cl(), counting_driver());
  launches_so_far = 0;
  const std::vector<NamedTensor> got = opencl.run(feeds);
  for (std::size_t i = 0; i < want.size(); ++i) {
    INFO(want[i].name);
    CHECK(compare(got.at(i).tensor, {want[i].tensor}, {1e-4, 1e-4}).value_or("") == "");
  }
  return launches_so_far;
}

TEST_CASE("independent kernels share a launch, and those that depend on them do not") {
  const std::string text = R"(
inputs: {x: "float32[1, 64]", k: "float32[64, 64]", v: "float32[64, 64]", cache: "float32[P, 64]"}
nodes:
  key: x @ k
  value: x @ v
  keys: concat([cache + key, key * 2])
  values: concat([cache - value, value * 3])
outputs: [key, value, keys, values]
)";
  Loaded opencl(text, shared_context(), often_on_opencl(OpenSizes::Changing));
  for (const std::int64_t cached : {5, 9, 0, 300, 1})
    CHECK(check_beside_cpu(opencl, text, {{"P", cached}}) == 2);
}

TEST_CASE("kernels with barriers are right in one bundle") {
  const std::string text = R"(
inputs: {x: "float32[1, 64]", q: "float32[64, 128]", k: "float32[64, 64]", cache: "float32[5, 64]"}
nodes:
  query: softmax(x @ q)
  keys: concat([cache, softmax(x @ k)])
  turned: transpose(cache) * 2
)";
  Loaded opencl(text, shared_context(), often_on_opencl());
  CHECK(check_beside_cpu(opencl, text) <= (has_lone_items() ? 8 : 7));
}

TEST_CASE("the products of one row make their own norm") {
  const std::string text = R"(
inputs: {x: "float32[T, 128]", q: "float32[128, 320]", k: "float32[128, 64]"}
nodes:
  normal: layer_norm(x)
  query: normal @ q
  key: normal @ k
  other: x * 3
outputs: [normal, query, key, other]
)";
  Loaded opencl(text, shared_context(), often_on_opencl(OpenSizes::Changing));
  for (const std::int64_t rows : {1, 40, 2, 0, 1}) {
    const int launches = check_beside_cpu(opencl, text, {{"T", rows}});
    if (rows == 1) CHECK(launches == (is_pocl() ? 4 : 1));
  }
}

/// Each layer is a map and a bundle of two, neither of which can be fused into the other.
std::string layers_of_maps(int layers) {
  std::string text = "inputs: {x0: 'float32[N, 70]'}\nnodes:\n";
  for (int i = 0; i < layers; ++i) {
    text += cat("  a", i, ": sin(x", i, " + x", i, "[::-1])\n  b", i, ": concat([a", i,
                "[::-1] * a", i, ", cos(a", i, ") - a", i, "[:, ::-1]], axis=1)\n  x", i + 1,
                ": tanh(b", i, "[:, :70] - b", i, "[::-1, 70:]) / 4\n");
  }
  return text;
}

TEST_CASE("small kernels that follow each other are one launch, which layers share") {
  const ScopedValue changed(opencl::cl(), nvidia_driver(ampere));
  Context context;
  const std::string text = layers_of_maps(12);
  Loaded opencl(text, context, often_on_opencl(OpenSizes::Changing));
  const int launches = has_lone_items() ? 25 : 6;
  CHECK(check_beside_cpu(opencl, text, {{"N", 3}}) == launches);
  const Device& device = opencl_device_of(context);
  CHECK(device.build_counts().compiled_kernels <= 4);
  for (const std::int64_t rows : {2, 5})
    CHECK(check_beside_cpu(opencl, text, {{"N", rows}}) == launches);
  CHECK(check_beside_cpu(opencl, text, {{"N", 0}}) == 0);
  CHECK(check_beside_cpu(opencl, text, {{"N", 9000}}) == 25);
}

TEST_CASE("no pointer in a chain is restrict, since its kernels read each other's results") {
  const ScopedValue changed(opencl::cl(), nvidia_driver(ampere));
  Context context;
  Loaded opencl(layers_of_maps(1), context, often_on_opencl());
  CHECK(check_beside_cpu(opencl, layers_of_maps(1), {{"N", 3}}) == (has_lone_items() ? 3 : 1));
  if (!has_lone_items()) CHECK(last_modelled_program().find("restrict") == std::string::npos);
}

TEST_CASE("kernels are launched one by one if the driver refuses their chain") {
  static auto* create = nvidia_driver(ampere).clCreateProgramWithSource;
  opencl::Api driver = nvidia_driver(ampere);
  driver.clCreateProgramWithSource = [](auto context, auto count, const char** text, auto... rest) {
    const char* broken = "this is no kernel";
    return create(context, count,
                  std::string_view(*text).find("AWAIT_COUNT(ended") != std::string_view::npos
                      ? &broken
                      : text,
                  rest...);
  };
  const ScopedValue changed(opencl::cl(), driver);
  Context context;
  Loaded opencl(layers_of_maps(2), context, often_on_opencl());
  CHECK(check_beside_cpu(opencl, layers_of_maps(2), {{"N", 3}}) == 5);
}

TEST_CASE("a decoder's layer is one launch, however long its cache grows") {
  const std::string text = R"(
inputs: {x: "float32[1, 64]", w: "float32[6, 64, 64]", keys: "float32[P, 64]", values: "float32[P, 64]"}
nodes:
  normal: layer_norm(x)
  new_keys: concat([keys, sin(normal @ w[0])[:, ::-1]])
  new_values: concat([values, normal @ w[1]])
  seen: attention((normal @ w[2] / 8)[None], new_keys[None], new_values[None])[0]
  mixed: x + seen @ w[3] / 8
  y: tanh(layer_norm(mixed) @ w[4] / 8) @ w[5] / 8
outputs: [y, new_keys, new_values]
)";
  const ScopedValue changed(opencl::cl(), nvidia_driver(ampere));
  Context context;
  Loaded opencl(text, context, often_on_opencl(OpenSizes::Changing));
  for (const std::int64_t cached : {5, 9, 300, 0, 1100, 1}) {
    const int launches = check_beside_cpu(opencl, text, {{"P", cached}});
    if (!is_pocl()) CHECK(launches <= (cached < 300 ? 1 : 2));
  }
}

TEST_CASE("a lone query's kernel also serves no keys") {
  const std::string text = R"(
inputs: {q: "float32[2, 1, 16]", k: "float32[2, P, 16]", bias: "float32[P]"}
nodes:
  y: attention(q, k, k, bias=bias)
)";
  Loaded opencl(text, shared_context(), often_on_opencl(OpenSizes::Changing));
  for (const std::int64_t keys : {5, 9, 0, 900}) check_beside_cpu(opencl, text, {{"P", keys}});
}

TEST_CASE("pieces that overlap keep their order") {
  const std::string text = R"(
inputs: {x: "float32[300, 70]", y: "float32[]"}
nodes:
  framed: pad(x + 1, [[1, 2], [3, 0]], constant_values=y)
)";
  Loaded opencl(text, shared_context(), often_on_opencl());
  CHECK(check_beside_cpu(opencl, text) == 2);
}

TEST_CASE("other processes build a part of a large program, and it is built without them too") {
  std::string text = "inputs: {a: 'float32[40, 40]'}\nnodes:\n";
  for (int i = 0; i < 6; ++i) text += cat("  p", i, ": a[", i, ":] @ a\n");
  for (const std::string program : {TSRUN_BINARY_DIR "/tsrun", "false", "/no/such/program"}) {
    Context context({.executable = program});
    Loaded opencl(text, context, {.placement = {.device = "opencl"}});
    check_beside_cpu(opencl, text);
    const Device& device = opencl_device_of(context);
    const bool can_help = program.ends_with("tsrun") && cpu::available_threads() > 1 &&
                          device.info().memory_bytes >= std::size_t{4} << 30;
    CHECK(device.build_counts().helpers == (can_help ? 1 : 0));
    CHECK(device.build_counts().compiled_kernels == 6);
  }
}

TEST_CASE("feeds that were uploaded early do not travel again, until their handle goes") {
  Context context;
  Loaded opencl("inputs: {x: 'float32[N]'}\nnodes:\n  y: x * 2", context, often_on_opencl());
  Tensor all({DType::Float32, {200000}});
  std::ranges::fill(all.elements<float>(), 1.0F);
  all.elements<float>().back() = 7;
  const Tensor half({DType::Float32, {100000}}, {all.storage(), all.data() + all.bytes() / 2});
  const auto last_result = [&] {
    const ScopedValue counting(opencl::cl(), counting_driver());
    bytes_written_so_far = 0;
    return opencl.run({{"x", {half}}}).at(0).tensor.number_at(99999);
  };
  CHECK(last_result() == 14);
  std::shared_ptr<void> handle = context.devices.upload_early(all);
  CHECK(last_result() == 14);
  CHECK(bytes_written_so_far == 0);
  handle.reset();
  all.elements<float>().back() = 8;
  CHECK(last_result() == 16);
  CHECK(bytes_written_so_far == half.bytes());
}

TEST_CASE(
    "Hopper's instructions are uncovered only in PTX, and each limit goes to its own kernel") {
  const std::string first = ".entry a()\n.reqntid 1\n{\n}\n.entry b()\n.reqntid 2\n";
  const std::string body = "{\n//.minnctapersm 3\n//.minnctapersm 3\n";
  CHECK(opencl::uncover_hopper_ptx(cat(".target sm_90\n", first, body, "//sm_90a x;\n}")) ==
        cat(".target sm_90a\n", first, ".minnctapersm 3\n", body, "         x;\n}"));
  CHECK(!opencl::uncover_hopper_ptx("ELF //sm_90a x;"));
  CHECK(!opencl::uncover_hopper_ptx(".target sm_90\n"));
}

}  // namespace
}  // namespace tsrun

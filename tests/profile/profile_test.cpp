#include "tests/support/command.h"
#include "tests/support/evaluate.h"
#include "tests/support/files.h"
#include "tests/support/json.h"
#include "tools/profile/curves.h"

using namespace tsrun;

namespace {

const std::string layer = R"(
inputs: {x: 'float32[64, 32]', w: 'float32[32, 16]'}
nodes:
  a: x @ w
  b: relu(a)
  c: sum(b)
)";

/// Runs `tsrun COMMAND MODEL OPTIONS`, and gives the file of that name which it wrote.
Json profile_from(const std::string& command, const std::string& model, const std::string& options,
                  const std::string& file = "profile.json") {
  static const TempDir cache;  // So that each device is measured once.
  const TempDir folder;
  const Outcome outcome =
      shell(cat("TSRUN_CACHE_DIR=", cache.path(), " tsrun ", command, " ",
                model.starts_with("models/") ? model : folder.write("model.yaml", model), " ",
                options, " --profile-out ", folder.path(file)));
  REQUIRE_MESSAGE(outcome.code == 0, outcome.err);
  return Json(folder.read(file));
}

double sum_of(const Json& list, const char* key) {
  double total = 0;
  for (const Json& item : list.items()) total += item[key].number();
  return total;
}

std::vector<double> times_of(const Json& profile) {
  std::vector<double> times;
  for (const Json& kernel : profile["kernels"].items())
    times.push_back(kernel["total_ms"].number());
  return times;
}

void check_totals(const Json& profile) {
  double stages = 0;
  for (const char* key : {"load_ms", "compile_ms", "transfer_ms", "run_ms", "write_ms"})
    stages += profile[key].number();
  CHECK(stages == doctest::Approx(profile["total_ms"].number()));
  CHECK(profile["load_ms"].number() > 0);
  CHECK(profile["compile_ms"].number() > 0);
  CHECK(sum_of(profile["kernels"], "total_ms") <= profile["run_ms"].number());
  CHECK(sum_of(profile["transfers"], "total_ms") <= profile["transfer_ms"].number());
  CHECK(sum_of(profile["kernels"], "share") == doctest::Approx(1));
  CHECK(sum_of(profile["op_types"], "share") == doctest::Approx(1));
}

}  // namespace

TEST_CASE("a profile gives each kernel's nodes, work and speed, and its stages add up") {
  for (const std::string& device : back_ends) {
    const Json profile = profile_from("run", layer, "--random-feeds -d " + device);
    check_totals(profile);
    REQUIRE(profile["kernels"].items().size() == 2);
    const Json product = profile["kernels"].with("op_type", "matmul");
    CHECK(product["nodes"].texts() == "a");
    CHECK(product["flops"].number() == 2 * 64 * 32 * 16);
    CHECK(product["bytes"].number() == 4 * (64 * 32 + 32 * 16 + 64 * 16));
    CHECK(product["gflops"].number() ==
          doctest::Approx(2 * 64 * 32 * 16 / product["time_ms"].number() / 1e6));
    CHECK(product["of_limit"].number() > 0);
    const Json total = profile["kernels"].with("name", "k1");
    CHECK(total["nodes"].texts() == "b, c");
    CHECK(total["bytes"].number() == 4 * (64 * 16 + 1));
    CHECK(profile["transfers"].items().size() == (device == "cpu" ? 0 : 3));

    const Json used = profile["devices"].with("spec", product["device"].text());
    CHECK(used["peak_memory_bytes"].number() >= product["bytes"].number());
    CHECK(used["limit_gflops"].number() > 0);
    CHECK(used["limit_cache_gbps"].number() >= used["limit_gbps"].number());
  }
}

TEST_CASE("products of narrow operands have a limit on any device") {
  for (const std::string& device : back_ends) {
    for (const auto& [narrow, wide] :
         {std::pair("int8", "int32"), std::pair("float16", "float16")}) {
      const std::string model = cat("inputs: {a: '", narrow, "[64, 64]'}\nnodes:\n  y: cast(a, ",
                                    wide, ") @ cast(a, ", wide, ")");
      const Json profile = profile_from("run", model, "--random-feeds -d " + device);
      const double share = profile["kernels"].with("op_type", "matmul")["of_limit"].number();
      CHECK((share > 0 && std::isfinite(share)));
    }
  }
}

TEST_CASE("a kernel that computes a slice is charged for just that") {
  const Json profile = profile_from(
      "run", "{inputs: {x: 'float32[1000, 8]'}, nodes: {y: 'exp(x)[:2]'}}", "--random-feeds");
  CHECK(sum_of(profile["kernels"], "flops") == 16);
  CHECK(sum_of(profile["kernels"], "bytes") == 2 * 16 * 4);
}

TEST_CASE("kernels come slowest first, fastest first or as they ran") {
  const auto in_order = [](const std::string& order) {
    return profile_from("run", "models/fusion.yaml",
                        "--random-feeds --dim N=64 --profile-order " + order);
  };
  CHECK(std::ranges::is_sorted(times_of(in_order("slowest")), std::greater<>()));
  CHECK(std::ranges::is_sorted(times_of(in_order("fastest"))));
  CHECK(in_order("execution")["kernels"].texts("name") == "k0, k1, k2");
}

TEST_CASE("bench, batch and train profile all their runs") {
  const Json bench = profile_from("bench", layer, "--random-feeds --runs 7");
  check_totals(bench);
  CHECK(sum_of(bench["kernels"], "calls") == 2 * 7);

  const TempDir folder;
  const Json batch =
      profile_from("batch", "{inputs: {x: 'float32[N]'}, nodes: {y: exp(x)}}",
                   folder.write("rows.csv", "1\n2\n3\n4\n5\n6\n7\n8\n9\n") + " --batch-size 4");
  check_totals(batch);
  CHECK(sum_of(batch["kernels"], "calls") == 3);

  const Json train = profile_from("train", "models/linear_regression.yaml",
                                  "-i 'x=[1, 2]' -i 'y=[3, 5]' --epochs 5 -d opencl");
  check_totals(train);
  CHECK(train["transfers"].with("node", "x")["calls"].number() >= 5);
  CHECK(train["transfers"].with("node", "slope")["calls"].number() == 1);
  CHECK(train["curves"].with("name", "training")["steps"].spelling() == "[1, 2, 3, 4, 5]");
  CHECK(train["curves"].with("name", "batches")["values"].items()[0].number() == 17);
}

TEST_CASE("a backward kernel names the op and the node that it differentiates") {
  const Json profile = profile_from("run", layer + "  g: gradients(c, w)\n", "--random-feeds -f g");
  const Json backward = profile["kernels"].with("op_type", "matmul gradient");
  CHECK(backward["nodes"].texts() == "g");
  CHECK(backward["gradients_of"].texts() == "a");
}

TEST_CASE("kernels in loops and before a size that depends on data are all there") {
  const Json profile = profile_from("run", R"(
inputs: {x: 'float32[5, 5]'}
functions:
  cell(state, row): tanh(state + row)
nodes:
  last, all: scan(cell, init=zeros([5]), over=x @ x)
  kept: boolean_mask(last, last > 0)
)",
                                    "--random-feeds -f kept");
  CHECK(profile["kernels"].with("op", "add+tanh")["calls"].number() == 5);
  CHECK(profile["kernels"].with("op", "matmul")["calls"].number() == 1);
}

TEST_CASE("bench repeats the work that finds a size, and gives constants no share") {
  const std::string model = R"(
inputs: {x: 'float32[40, 40]'}
nodes:
  rows: sum(x @ cumsum(eye(40)), axis=1)
  total: sum(boolean_mask(rows, rows > 0))
)";
  for (const std::string& device : back_ends) {
    const Json profile = profile_from("bench", model, "--random-feeds --runs 4 -d " + device);
    CHECK(profile["op_types"].with("name", "matmul")["calls"].number() >= 4);
    CHECK(sum_of(profile["kernels"], "share") == doctest::Approx(1));
    CHECK(profile["kernels"].with("op_type", "cumsum")["share"].number() == 0);
  }
}

TEST_CASE("a trace has a named track for each device, on which no slices overlap") {
  const Json trace =
      profile_from("bench", layer, "--random-feeds --runs 20 -d opencl", "a.trace.json");
  std::map<double, std::string> names;
  std::map<double, double> ends;
  int kernels = 0;
  for (const Json& event : trace["traceEvents"].items()) {
    const double track = event["tid"].number();
    if (event["ph"].text() == "M") {
      names[track] = event["args"]["name"].text();
      continue;
    }
    CHECK(names.contains(track));
    CHECK(event["ts"].number() >= ends[track]);
    ends[track] = event["ts"].number() + event["dur"].number();
    kernels += event["cat"].text() == "kernel" ? 1 : 0;
  }
  CHECK(kernels == 40);
  CHECK(names[1] == "stages");
  CHECK(names.size() == 4);  // The process, the stages, the uploads and the kernels.
}

TEST_CASE("the report on the terminal, and a file of no known kind") {
  const std::string text =
      tsrun_with({example_model("mlp.yaml"), "--random-feeds", "--profile"}).err;
  for (const char* piece : {"of the limit", "GFLOP/s", "op type", "peak memory", " ms = load "})
    check_contains(text, piece);
  const Outcome refused = tsrun_with({"eval", "1", "--profile-out", "profile.txt"});
  CHECK(refused.code == 2);
  CHECK(refused.out.empty());
  check_contains(refused.err, ".json, .trace.json or .html");
}

TEST_CASE("the limit for a size lies between those that were measured") {
  const Speed speed{100, {10, 30, 20}};
  CHECK(speed.gbps_for(0) == 10);
  CHECK(speed.gbps_for(2 * Speed::smallest_copy) == doctest::Approx(20));
  CHECK(speed.gbps_for(1e12) == 20);
  CHECK(speed.least_milliseconds(1e9, 1e6) == doctest::Approx(10));
  CHECK(speed.least_milliseconds(1e6, 1e9) == doctest::Approx(50));
}

TEST_CASE("a long curve keeps the means of its values") {
  Curve curve("batches", "loss");
  for (int step = 1; step <= 5001; ++step) curve.add(step, step);
  REQUIRE(curve.points().size() == 626);
  CHECK(curve.points()[0].step == 8);
  CHECK(curve.points()[0].value == 4.5);
  CHECK(curve.points()[624].value == 4996.5);
  CHECK(curve.points()[625].value == 5001);
}

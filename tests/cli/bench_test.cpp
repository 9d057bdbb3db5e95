#include "cli/timings.h"
#include "tests/support/command.h"
#include "tests/support/files.h"
#include "tests/support/json.h"

using namespace tsrun;

namespace {

Outcome bench_with(const std::vector<std::string>& options) {
  std::vector<std::string> arguments = {"bench", example_model("mlp.yaml"), "--random-feeds",
                                        "--runs", "20"};
  arguments.insert(arguments.end(), options.begin(), options.end());
  return tsrun_with(arguments);
}

}  // namespace

TEST_CASE("percentiles are NumPy's") {
  const cli::Timings times({4, 1, 10, 2});
  CHECK(times.percentile(0) == 1);
  CHECK(times.median() == 3);
  CHECK(times.percentile(90) == doctest::Approx(8.2));
  CHECK(times.percentile(100) == 10);
  CHECK(times.mean() == 4.25);
  CHECK(cli::Timings({7}).percentile(99) == 7);
}

TEST_CASE("bench saves its result, and holds a later one against it") {
  const TempDir folder;
  check_contains(bench_with({"-o", folder.path("saved.json")}).out, ", p99 ");
  const Json saved(folder.read("saved.json"));
  std::vector<double> times;
  for (const char* key : {"min_ms", "p10_ms", "median_ms", "p90_ms", "p95_ms", "p99_ms", "max_ms"})
    times.push_back(saved[key].number());
  CHECK(std::ranges::is_sorted(times));
  const Json later(bench_with({"--baseline", folder.path("saved.json"), "--format", "json"}).out);
  CHECK(later["baseline_ms"].number() == saved["median_ms"].number());
  CHECK(later["change_percent"].number() ==
        doctest::Approx(100 * (later["median_ms"].number() / saved["median_ms"].number() - 1)));
}

TEST_CASE("bench fails only past the threshold") {
  const TempDir folder;
  // No run takes an hour, or as little as a nanosecond.
  const std::string slow = folder.write("slow.json", R"({"median_ms": 3.6e6, "device": "gpu:0"})");
  const std::string fast = folder.write("fast.json", R"({"median_ms": 1e-6})");
  const Outcome better = bench_with({"--baseline", slow, "--threshold", "0%"});
  CHECK(better.code == 0);
  check_contains(better.out, "100.0% less time");
  check_contains(better.err, "the baseline ran on gpu:0, and this runs on cpu");
  const Outcome worse = bench_with({"--baseline", fast});
  CHECK(worse.code == 1);
  check_contains(worse.out, "over the threshold of +10%");
  CHECK(bench_with({"--baseline", fast, "--threshold", "1e18"}).code == 0);
}

TEST_CASE("a baseline that is none is refused before any run") {
  const TempDir folder;
  for (const char* text : {"{}", "[1]", R"({"median_ms": 0})", R"({"median_ms": "fast"})"}) {
    const Outcome outcome = bench_with({"--baseline", folder.write("bad.json", text)});
    CHECK(outcome.code == 2);
    CHECK(outcome.out.empty());
    check_contains(outcome.err, "bad.json");
    check_contains(outcome.err, "median_ms");
  }
  CHECK(bench_with({"--threshold", "5"}).code == 2);
}

TEST_CASE("a baseline of other work is refused, and a slower run does not replace it") {
  const TempDir folder;
  const std::string text = R"({"median_ms": 1e-6, "workload": "x[7, 4] -> probs"})";
  const std::string path = folder.write("saved.json", text);
  const Outcome outcome = bench_with({"--baseline", path, "-o", path, "-f", "probs"});
  CHECK(outcome.code == 2);
  check_contains(outcome.err, "the baseline ran x[7, 4] -> probs, and this runs x[1, 4] -> probs");
  CHECK(bench_with({"--baseline", path, "-o", path, "-f", "probs", "--dim", "N=7"}).code == 1);
  CHECK(folder.read("saved.json") == text);
  CHECK(bench_with({"-o", folder.path("saved.csv")}).code == 2);
}

TEST_CASE("--dim with random feeds replaces a default that would fix the size") {
  const TempDir folder;
  const std::string model = folder.write("model.yaml", R"(
inputs:
  x: {type: 'float32[N]', default: [1, 2]}
  scale: {type: 'float32[]', default: 2}
nodes: {y: x * scale}
)");
  const Json result(tsrun_with({"bench", model, "--random-feeds", "--dim", "N=9", "--runs", "1",
                                "--format", "json"})
                        .out);
  CHECK(result["workload"].text() == "x[9] -> y");
}

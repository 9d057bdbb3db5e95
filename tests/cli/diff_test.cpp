#include <doctest/doctest.h>

#include "tests/support/command.h"
#include "tests/support/files.h"

using namespace tsrun;

namespace {

const std::string network = R"(
inputs:
  x: float32[4, 2]
constants:
  w1: [[1, -1], [0.5, 2]]
variables:
  w2: [[2.0, 1], [-1, 3]]
functions:
  squash(v): tanh(v)
nodes:
  hidden: x @ w1
  shifted: hidden + 0.25
  active: squash(shifted)
  logits: active @ w2
  probs: softmax(logits)
  slope: gradient(sum(probs * x), w2)
)";

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  REQUIRE(text.find(from) != std::string::npos);
  return text.replace(text.find(from), from.size(), to);
}

/// Gives the report, after checking the node that it names and that the reproduction fails.
std::string check_traced(const std::string& before, const std::string& after,
                         std::string_view node) {
  const TempDir folder;
  const Outcome outcome =
      tsrun_with({"diff", folder.write("a.yaml", before), folder.write("b.yaml", after), "--repro",
                  folder.path("found")});
  CHECK(outcome.code == 1);
  check_contains(outcome.out + outcome.err, cat("The first node that diverges is '", node, "'"));
  const std::string intro = "To reproduce it: ";
  REQUIRE(outcome.out.find(intro) != std::string::npos);
  const Outcome again = shell(outcome.out.substr(outcome.out.find(intro) + intro.size()));
  CHECK(again.code == 1);
  check_contains(again.out, cat("error: '", node, "': "));
  return outcome.out;
}

std::string check_change(std::string_view from, std::string_view to, std::string_view node) {
  return check_traced(network, replaced(network, from, to), node);
}

Outcome diff_of(const std::string& model, std::vector<std::string> options) {
  const TempDir folder;
  options.insert(options.begin(), {"diff", folder.write("m.yaml", model)});
  return tsrun_with(std::move(options));
}

}  // namespace

TEST_CASE("a changed weight is traced to the node that reads it") {
  const std::string report = check_change("[0.5, 2]", "[0.5, 2.125]", "hidden");
  check_contains(report, "it reads 'w1', which differs");
  check_contains(report, "~ w1: float32[2, 2], 1 of 4 values, by up to 0.12");
  check_contains(check_change("[-1, 3]", "[-1, 4]", "logits"), "it reads 'w2'");
}

TEST_CASE("a changed op is traced into its fused kernel") {
  check_contains(check_change("hidden + 0.25", "hidden - 0.25", "shifted"),
                 "~ shifted: hidden + 0.25  ->  hidden - 0.25");
  check_contains(check_change("tanh(v)", "sin(v)", "active"), "~ squash()");
  check_change("probs * x", "probs * x * x", "slope");
}

TEST_CASE("a changed shape, and added and removed nodes") {
  check_contains(check_traced("nodes: {a: 'ones([2, 3])', b: 'sum(a, axis=0)', c: b * 2}",
                              "nodes: {a: 'ones([2, 3])', b: 'sum(a, axis=1)', c: b * 2}", "b"),
                 "it is float32[2], not float32[3]");
  const std::string report = check_change("shifted: hidden + 0.25\n  active: squash(shifted)",
                                          "moved: hidden + 1\n  active: squash(moved)", "active");
  for (const char* piece :
       {"+ moved: hidden + 1", "- shifted: hidden + 0.25", "the reference lacks: 'moved'"})
    check_contains(report, piece);
}

TEST_CASE("a model agrees with itself in every mode, and with its conversion") {
  for (const std::vector<std::string>& options : std::vector<std::vector<std::string>>{
           {"--no-optimize"}, {"--float64"}, {"-d", "cpu", "-d", "opencl"}, {"-d", "opencl"}}) {
    const Outcome outcome = diff_of(network, options);
    CHECK_MESSAGE(outcome.code == 0, outcome.err);
    check_contains(outcome.out, "The outputs agree");
  }
  CHECK(tsrun_with({"diff", example_model("mlp.yaml"), example_model("mlp.onnx"), "-f", "probs"})
            .code == 0);
  const Outcome lacking =
      tsrun_with({"diff", example_model("mlp.yaml"), example_model("mlp.onnx")});
  CHECK(lacking.code == 1);
  check_contains(lacking.out, "best/label: int64[1], the candidate lacks it");
}

TEST_CASE("inputs and outputs with other names are paired by position") {
  const TempDir folder;
  const Outcome outcome =
      tsrun_with({"diff", folder.write("a.yaml", "inputs: {x: 'float32[3]'}\nnodes: {y: x * 2}"),
                  folder.write("b.yaml", "inputs: {p: 'float32[3]'}\nnodes: {q: p + p}")});
  CHECK(outcome.code == 0);
  check_contains(outcome.out, "y (as q): float32[3], equal");
}

TEST_CASE("float64 finds a cancellation, blames rounding for it and proposes a tolerance") {
  const std::string model =
      "inputs: {x: 'float32[]'}\nnodes: {fine: x * 3, lost: (fine + 1e6) - 1e6, y: lost * 2}";
  const Outcome outcome = diff_of(model, {"--float64", "-ix=0.1", "--format=json"});
  CHECK(outcome.code == 1);
  for (const char* piece : {R"("node": "lost")", R"("within_rounding": true)", R"("atol": 0.1})"})
    check_contains(outcome.out, piece);
  CHECK(diff_of(model, {"--float64", "-ix=0.1", "--atol=0.1"}).code == 0);
}

TEST_CASE("an error that rounding cannot explain is called so") {
  const TempDir folder;
  const Outcome outcome =
      tsrun_with({"diff", folder.write("a.yaml", network),
                  folder.write("b.yaml", replaced(network, "0.25", "0.2501")), "--float64"});
  check_contains(outcome.out, "beyond float32 rounding");
}

TEST_CASE("float64 reaches into loops, branches and variables") {
  const Outcome outcome = diff_of(R"(
inputs: {x: 'float32[]'}
variables: {v: 0.0}
functions:
  add(total, row): total + x
nodes:
  step: assign_add(v, x)
  last, all: scan(add, init=16777216.0, over=range(100))
  y: cond(v > 0, last - 16777216, 0.0)
outputs: [y]
)",
                                  {"--float64", "-ix=0.5", "--run=step"});
  check_contains(outcome.out + outcome.err, "got 0.0, want 50.0");
}

TEST_CASE("float64 takes empty tensors") {
  check_contains(diff_of("inputs: {x: 'float32[0, 2]'}\nnodes: {y: x + 1}", {}).out,
                 "y: float32[0, 2], equal");
}

TEST_CASE("a drift that only adds up names the node that adds most") {
  const TempDir folder;
  const std::string model =
      "inputs: {x: 'float32[]'}\nnodes: {a: 'cumsum([x * 1.0])', b: 'cumsum(a * 1.0)', y: b ** "
      "1000}";
  const Outcome outcome =
      tsrun_with({"diff", folder.write("a.yaml", model),
                  folder.write("b.yaml", replaced(model, "a * 1.0", "a * 1.00001")), "-ix=1"});
  check_contains(outcome.out, "The node that adds most is 'b'");
}

TEST_CASE("--repro leaves files alone that it did not write") {
  const TempDir folder;
  const std::string path = folder.write("repro.yaml", network);
  CHECK(tsrun_with({"diff", path, "--repro", folder.path()}).code == 2);
  CHECK(folder.read("repro.yaml") == network);
}

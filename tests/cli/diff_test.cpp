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

Outcome diff_in(const TempDir& folder, const std::string& before, const std::string& after,
                std::vector<std::string> options = {}) {
  options.insert(options.begin(), {"diff", folder.write("a.yaml", before),
                                   folder.write("b.yaml", after), "--repro", folder.path("found")});
  return tsrun_with(std::move(options));
}

/// Gives what the reproduction prints.
std::string check_reproduced(const Outcome& outcome) {
  CHECK(outcome.code == 1);
  const std::string intro = "To reproduce it: ";
  REQUIRE_MESSAGE(outcome.out.find(intro) != std::string::npos, (outcome.out + outcome.err));
  const Outcome again = shell(outcome.out.substr(outcome.out.find(intro) + intro.size()));
  CHECK(again.code == 1);
  return again.out;
}

/// Gives the report, after checking the node that it names and that the reproduction fails.
std::string check_traced(const std::string& before, const std::string& after, std::string_view node,
                         std::vector<std::string> options = {}) {
  const TempDir folder;
  const Outcome outcome = diff_in(folder, before, after, std::move(options));
  check_contains(outcome.out + outcome.err, cat("The first node that diverges is '", node, "'"));
  check_contains(check_reproduced(outcome), cat("error: '", node, "': "));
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
  check_contains(lacking.out, "best/label: int64[3], the candidate lacks it");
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

TEST_CASE("assignments are not cut off, so the reproduction passes once the fault is mended") {
  const std::string model = R"(
variables: {c: [1.0, 2]}
nodes:
  inc: assign_add(c, [2.0, 2])
  h: {expr: c * 3, after: [inc]}
  y: {expr: h + c * 1, after: [inc]}
outputs: [y]
)";
  check_traced(model, replaced(model, "assign_add", "assign_sub"), "inc");
  const TempDir folder;
  check_contains(check_reproduced(diff_in(folder, model, replaced(model, "c * 1", "c * 5"))),
                 "'y'");
  folder.write("found/repro.yaml", replaced(folder.read("found/repro.yaml"), "c * 5", "c * 1"));
  CHECK(tsrun_with({"test", folder.path("found")}).code == 0);
}

TEST_CASE("a node that only magnifies a drift within its kernel is not blamed") {
  const std::string model = "inputs: {x: 'float32[4]'}\nnodes: {h: x * 1e-7, y: h * 1e7}";
  const TempDir folder;
  const Outcome outcome = diff_in(folder, model, replaced(model, "1e-7", "5e-7"));
  check_contains(outcome.out, "The node that adds most is 'h'");
  check_contains(check_reproduced(outcome), "error: 'h'");
}

TEST_CASE("a fault is traced to one of several results, and into a branch") {
  const std::string several = R"(
inputs: {x: 'float32[2, 5]'}
nodes: {h: tanh(x), t: 'top_k(h, k=2)', y: '`t:1` * 2'}
)";
  check_traced(several, replaced(several, "(h,", "(-h,"), "t:1");
  check_traced(several, replaced(several, "* 2", "* 3"), "y");
  const std::string branch = R"(
inputs: {x: 'float32[4]'}
nodes: {t: tanh(x), u: t * 2, y: 'cond(sum(x * x) > 0, u, x)'}
)";
  check_traced(branch, replaced(branch, "tanh", "sin"), "t");
}

TEST_CASE("a fault in a node that runs first is traced into that run") {
  const std::string model = R"(
inputs: {x: 'float32[2, 4]'}
variables: {w: 'ones([4, 1])'}
nodes:
  y: x @ w
  loss: mean(y * y)
  step: minimize(loss, optimizer="adam", learning_rate=0.1)
outputs: [y]
)";
  check_contains(check_traced(model, replaced(model, "y * y", "-y * y"), "loss", {"--run=step"}),
                 "while 'step' runs");
  const TempDir folder;
  const Outcome outcome = diff_in(folder, model, replaced(model, "0.1", "0.2"), {"--run=step"});
  check_contains(outcome.out, "The first node that diverges is 'step'");
  check_contains(outcome.out, "it leaves 'w' wrong");
  check_contains(check_reproduced(outcome), "error: 'w'");
}

TEST_CASE("an output of another dtype differs, unless the reference is widened") {
  const std::string model = R"(nodes: {h: 'cast([1, 2], "float32")', y: h * 2})";
  const std::string wide = replaced(model, "32", "64");
  check_contains(check_traced(model, wide, "h"), "y: float64[2], equal; its dtype was float32");
  CHECK(diff_in(TempDir(), model, wide, {"--float64"}).code == 0);
}

TEST_CASE("outputs are paired with outputs, and a dropped one differs") {
  const std::string model = "nodes: {h: 1 + 1, y: h * 2}";
  const std::string longer = "nodes: {h: 1 + 1, y: h * 2, z: y * 2}";
  check_contains(diff_in(TempDir(), model, longer).out, "y (as z): int32[], got 8, want 4");
  CHECK(diff_in(TempDir(), model, longer, {"-fy"}).code == 0);
  const Outcome dropped = diff_in(TempDir(), model, model + "\noutputs: [h]\nseed: 3");
  CHECK(dropped.code == 1);
  for (const char* piece :
       {"equal; it is no longer an output", "~ (outputs): [y]  ->  [h]", "~ (seed): 0  ->  3"})
    check_contains(dropped.out, piece);
}

TEST_CASE("a long running sum is within rounding, and an overflow is called one") {
  check_contains(
      diff_of("inputs: {x: 'float32[100000]'}\nnodes: {y: cumsum(abs(x))}", {"--format=json"}).out,
      R"("within_rounding": true)");
  const TempDir folder;
  const Outcome outcome = diff_of("inputs: {x: 'float32[]'}\nnodes: {a: exp(x), y: a / (a + 1)}",
                                  {"-ix=100", "--repro", folder.path()});
  check_contains(outcome.out, "the formula overflows or underflows float32");
  check_contains(check_reproduced(outcome), "got inf, want 2.688");
}

TEST_CASE("weights are compared at their full width") {
  const std::string model = R"(
inputs: {x: 'float64[]'}
constants: {w: [0.1000000001, 1], n: {dtype: int64, data: [9007199254740993, 1]}}
nodes: {y: (x * w - x * 0.1) * 1e10}
)";
  const std::string report =
      check_traced(model, replaced(replaced(model, "01,", "09,"), "93", "92"), "y");
  for (const char* piece : {"it reads 'w'", "1 of 2 values, by up to 8e-10", "by up to 1\n"})
    check_contains(report, piece);
}

TEST_CASE("the changes are listed even if the candidate cannot run") {
  const Outcome outcome = diff_in(TempDir(), network, replaced(network, "x @ w1", "w1 @ x"));
  CHECK(outcome.code == 2);
  check_contains(outcome.out, "~ hidden: x @ w1  ->  w1 @ x");
}

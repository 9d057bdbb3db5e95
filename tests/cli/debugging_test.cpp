#include "io/tensors/tensor_files.h"
#include "tests/support/command.h"
#include "tests/support/evaluate.h"
#include "tests/support/files.h"
#include "tests/support/tensors.h"

using namespace tsrun;

namespace {

const std::string entropy = R"yaml(inputs: {x: 'float32[N]'}
nodes:
  shifted: x - 1
  terms: -sum(shifted * log(shifted))
  doubled: terms * 2
)yaml";

const std::string looping = R"(
inputs: {x: 'float32[3]'}
functions:
  cell(state, row):
    nodes:
      next: state - row
    returns: sqrt(next)
nodes:
  last, all: scan(cell, init=20.0, over=x)
)";

Outcome run_model(const std::string& text, std::vector<std::string> options,
                  const std::string& command = "run") {
  const TempDir folder;
  options.insert(options.begin(), {command, folder.write("model.yaml", text)});
  return tsrun_with(options);
}

/// What a user sees who types these lines at a break.
Outcome typing(const std::vector<std::string>& lines, std::vector<std::string> arguments) {
  Outcome outcome;
  std::size_t next = 0;
  const cli::Console console{.out = [&](std::string_view text) { outcome.out += text; },
                             .err = [&](std::string_view text) { outcome.err += text; },
                             .ask =
                                 [&](std::string_view) {
                                   return next < lines.size() ? std::optional(lines[next++])
                                                              : std::nullopt;
                                 }};
  outcome.code = cli::run_command_line(std::move(arguments), console);
  return outcome;
}

std::string names_in(const std::string& archive) {
  std::vector<std::string> names;
  for (const NamedLiteral& tensor : read_tensors(archive)) names.push_back(tensor.name);
  return join(names);
}

}  // namespace

TEST_CASE("--check-numerics names the op that makes a NaN, its line and its inputs") {
  for (const std::string& device : back_ends) {
    const Outcome outcome =
        run_model(entropy, {"-i", "x=[3, 0.5, 2]", "--check-numerics", "-d", device});
    CHECK(outcome.code == 3);
    CHECK(outcome.out.empty());
    check_contains(outcome.err, "model.yaml:4:25: error: node 'terms': log makes NaN at [1]");
    check_contains(outcome.err, "terms: -sum(shifted * log(shifted))");
    check_contains(outcome.err,
                   "input shifted: float32[3]  min -0.5  max 2  mean 0.83333  [2, -0.5, 1]; "
                   "at [1] it is -0.5");
    CHECK(run_model(entropy, {"-i", "x=[2, 2]", "--check-numerics", "-d", device}).out ==
          "doubled: float32[] = -0.0\n");
  }
}

TEST_CASE("--check-numerics finds what a later op hides, and what was fed or folded") {
  const auto report = [](const std::string& expression, const std::string& x = "[0.0, 1]") {
    return tsrun_with({"eval", expression, "-i", "x=" + x, "--check-numerics"}).err;
  };
  check_contains(report("tanh(1 / x)"), "divide makes inf at [0]");
  check_contains(report("cast(x * 70000, float16) > 0"), "cast makes inf at [1]");
  check_contains(report("x + 1 / 0.0"), "divide makes inf");
  check_contains(report("x + 1", R"([1.0, "nan"])"), "node 'x': the feed holds NaN at [1]");
  check_contains(report("where(x > 0, x, -inf)"),
                 "the result holds -inf at [0], after an infinity came in from a constant");
  check_contains(report("exp(100 * x + [-inf, 0])"), "exp makes inf at [1]");
  check_contains(report("([-inf, 3e38] + x) * 2"), "multiply makes inf at [1]");
  check_contains(report("softmax(where(x > 5, x, -inf))"), "softmax makes NaN at [0]");
}

TEST_CASE("--check-numerics lets a mask, an op's own workings and an untaken branch be") {
  for (const char* expression :
       {"softmax(where(x > 0, x, -inf) + 1)", "sigmoid(x * -1000)", "logsumexp(x * 1000)",
        "cond(x[0] > 0, 1 / x, x)", "gradients(sum(cond(x[0] > 0, sqrt(x), x * x)), x)",
        "x[:0] / 0"}) {
    INFO(std::string(expression));
    const Outcome outcome =
        tsrun_with({"eval", expression, "-i", "x=[0.0, 1]", "--check-numerics"});
    CHECK(outcome.err == "");
    CHECK(outcome.out == tsrun_with({"eval", expression, "-i", "x=[0.0, 1]"}).out);
  }
}

TEST_CASE("--check-numerics looks into loops, gradients and updates") {
  check_contains(run_model(looping, {"-i", "x=[4, 5, 0]", "--check-numerics"}).err,
                 "sqrt makes NaN\n");

  const std::string model = R"(
variables: {w: [0.0, 0.0]}
nodes:
  length: sqrt(sum(w * w))
  step: minimize(length + 1, learning_rate=0.1)
  grow: assign(w, w + 3e38)
  leap: minimize(sum(w * -3e38), learning_rate=100)
)";
  const std::string backward =
      run_model(model, {"--step", "step", "--check-numerics"}, "train").err;
  check_contains(backward,
                 "model.yaml:4:11: error: node 'step': the gradient of sqrt in 'length' makes inf");
  check_contains(run_model(model, {"--run", "grow", "-f", "grow", "--check-numerics"}).err,
                 "node 'grow': add makes inf at [0]");
  check_contains(run_model(model, {"-f", "leap", "--check-numerics"}).err,
                 "node 'leap': the variable 'w' is given inf at [0]");
}

TEST_CASE("in a batch, --check-numerics fails just the row at fault") {
  const TempDir folder;
  const Outcome outcome = run_model("{inputs: {x: 'float32[N]'}, nodes: {y: sqrt(x)}}",
                                    {folder.write("rows.csv", "4\n9\n-1\n16\n"), "--check-numerics",
                                     "--keep-going", "--batch-size", "4"},
                                    "batch");
  CHECK(outcome.code == 1);
  CHECK(outcome.out ==
        "{\"y\": 2.0}\n{\"y\": 3.0}\n"
        "{\"error\": \"node 'y': sqrt makes NaN at [0]\", \"line\": 3}\n{\"y\": 4.0}\n");
  check_contains(run_model("{inputs: {x: 'float32[N]'}, nodes: {y: sqrt(x)}}",
                           {folder.path("rows.csv"), "--check-numerics"}, "batch")
                     .err,
                 "input x: float32[1]  [-1]");
}

TEST_CASE("--watch prints the nodes that match as they run, fused or not") {
  for (const std::string& device : back_ends) {
    const Outcome outcome =
        tsrun_with({example_model("mlp.yaml"), "-i", "x=[[1, 2, 3, 4]]", "-d", device, "--watch",
                    "best/l*", "--watch", "hidden", "--watch", "x"});
    CHECK(outcome.err ==
          "x: float32[1, 4]  min 1  max 4  mean 2.5  [1, 2, 3, 4]\n"
          "hidden: float32[1, 3]  min 0.5  max 1.75  mean 1.25  [0.5, 1.75, 1.5]\n"
          "best/label: int64[1]  [1]\n");
    check_contains(outcome.out, "best/label: int64[1] = [1]");
    CHECK(run_model(looping, {"-i", "x=[4, 3, 1]", "--watch", "*/next", "-d", device}).err ==
          "last/next: float32[]  16\nlast/next: float32[]  1\nlast/next: float32[]  0\n");
    check_contains(
        run_model(looping, {"-i", "x=[4, 3, 1]", "--watch", "last/state", "-d", device}).err,
        "last/state: float32[]  20\nlast/state: float32[]  4\n");
  }
}

TEST_CASE("--watch takes several results, strings, variables and values that are not finite") {
  const std::string model = R"(
variables: {v: [1, 2]}
nodes:
  top: top_k([3.0, nan, inf, 1, 2, 2, 2], 7)
  words: constant(["a", "b"])
  mask: v > 1
outputs: [top, words, mask]
)";
  CHECK(
      run_model(model, {"--watch", "top:0", "--watch", "words", "--watch", "mask", "--watch", "v"})
          .err ==
      "top:0: float32[7]  min 1  max 3  mean 2  1 NaN  1 infinite  [nan, inf, 3, 2, 2, 2, ...]\n"
      "words: string[2]  [\"a\", \"b\"]\n"
      "v: int32[2]  min 1  max 2  mean 1.5  [1, 2]\n"
      "mask: bool[2]  1 true  [false, true]\n");
}

TEST_CASE("the gradients of minimize can be watched, and dumped alone") {
  const TempDir folder;
  const Outcome outcome = run_model(
      "{variables: {w: [1.0, 2]}, nodes: {step: 'minimize(sum(w * w), learning_rate=0.25)'}}",
      {"--epochs", "2", "--watch", "step/gradient/w", "--dump", folder.path("last.csv")}, "train");
  check_contains(outcome.err, "step/gradient/w: float32[2]  min 2  max 4  mean 3  [2, 4]\n");
  CHECK(folder.read("last.csv") == "step/gradient/w\n1.0\n2.0\n");
}

TEST_CASE("a pattern that matches nothing is an error, and one that did not run a warning") {
  const Outcome misspelt = run_model(entropy, {"-i", "x=[2]", "--watch", "shiftd"});
  CHECK(misspelt.code == 2);
  check_contains(misspelt.err, "did you mean 'shifted'?");
  check_contains(run_model(looping, {"-i", "x=[1, 1, 1]", "--watch", "next"}).err,
                 "write '*/next'");
  const Outcome unused = run_model(entropy, {"-i", "x=[2]", "-f", "shifted", "--break", "terms"});
  CHECK(unused.code == 0);
  check_contains(unused.err, "warning: no node that matches 'terms' gave a value");
}

TEST_CASE("--dump saves the watched nodes or all, also when the run fails") {
  const TempDir folder;
  const std::string dump = folder.path("values.npz");
  CHECK(run_model(entropy, {"-i", "x=[2, 3]", "--dump", dump}).err == "");
  CHECK(names_in(dump) == "x, shifted, terms, doubled");
  run_model(entropy, {"-i", "x=[2, 3]", "--dump", dump, "--watch", "sh*"});
  CHECK(names_in(dump) == "shifted");
  CHECK(summary(read_tensor(dump).tensor) == "float32[2] [1.0, 2.0]");
  CHECK(run_model(entropy, {"-i", "x=[0]", "--dump", dump, "--check-numerics"}).code == 3);
  CHECK(names_in(dump) == "x, shifted");
  CHECK(run_model(entropy, {"-i", "x=[2]", "--dump", folder.path("values.txt")}).code == 2);
}

TEST_CASE("without a terminal, --break shows the value and ends the run") {
  const TempDir folder;
  const Outcome outcome =
      run_model(entropy, {"-i", "x=[2, 3]", "--break", "shifted", "--dump", folder.path("d.npz")});
  CHECK(outcome.code == 0);
  CHECK(outcome.out.empty());
  check_contains(outcome.err, "model.yaml:3:14: stopped at 'shifted': float32[2]\n[1.0, 2.0]\n");
  CHECK(names_in(folder.path("d.npz")) == "x, shifted");
}

TEST_CASE("at a break, expressions see the values so far") {
  const std::vector<std::string> arguments = {
      example_model("mlp.yaml"), "-i", "x=[[1, 2, 3, 4]]", "--break", "hidden", "-f", "best/label"};
  const Outcome outcome = typing({"sum(hidden) + x[0, 3]", "logits", "1 +", ":list", ":s", ":s",
                                  ":s", "logits * 2", "continue"},
                                 arguments);
  check_contains(outcome.err, "\n7.75\n");
  check_contains(outcome.err, "unknown name 'logits'");
  check_contains(outcome.err, "b1: float32[3]");
  check_contains(outcome.err, "[[0.0, 2.5]]");
  CHECK(outcome.out == "best/label: int64[1] = [1]\n");
  CHECK(typing({":q"}, arguments).out == "");
  CHECK(typing({}, arguments).code == 0);
}

TEST_CASE("a real terminal gets the prompt") {
  const Outcome outcome = shell(
      "printf 'max(hidden)\\n:c\\n' | script -qec \"tsrun models/mlp.yaml -i 'x=[[1, 2, 3, 4]]' "
      "--break hidden\" /dev/null");
  CHECK(outcome.code == 0);
  check_contains(outcome.out, "(tsrun) 1.75");
  check_contains(outcome.out, "best/label: int64[1] = [1]");
}

TEST_CASE("at a break, a gradient is refused and not taken to be 0") {
  const Outcome outcome =
      typing({"gradient(sum(hidden), x)", ":list h*", "q"},
             {example_model("mlp.yaml"), "-i", "x=[[1, 2, 3, 4]]", "--break", "hidden"});
  check_contains(outcome.err, "a gradient cannot be taken here");
  check_contains(outcome.err, "hidden: float32[1, 3]  min 0.5");
  CHECK(outcome.err.find("x: float32") == std::string::npos);
  CHECK(outcome.out.empty());
}

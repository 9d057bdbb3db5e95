#include <doctest/doctest.h>

#include "tests/support/command.h"
#include "tests/support/files.h"
#include "tests/support/work_folder.h"

using namespace tsrun;

namespace {

/// What a command says about a model, with the model's folder cut from its name.
std::string complaint(const std::string& command, const std::string& model,
                      std::vector<std::string> options = {}) {
  const TempDir folder;
  options.insert(options.begin(), {command, folder.write("m.yaml", model)});
  Outcome outcome = tsrun_with(options);
  CHECK(outcome.code == (outcome.err.empty() ? 0 : 2));
  for (std::size_t at = 0; (at = outcome.err.find(folder.path() + "/")) != std::string::npos;) {
    outcome.err.erase(at, folder.path().size() + 1);
  }
  return outcome.err;
}

}  // namespace

TEST_CASE("an error has its place, its line, a caret and a hint") {
  CHECK(complaint("run", "nodes:\n  a: eye(2)\n  b: matmul(a, a, transpos_b=true)\n") ==
        "m.yaml:3:19: error: op 'matmul' has no attribute 'transpos_b'\n"
        "    3 |   b: matmul(a, a, transpos_b=true)\n"
        "      |                   ^~~~~~~~~~\n"
        "  hint: did you mean 'transpose_b'?\n");
}

TEST_CASE("a long line is cut around the caret") {
  const std::string padding(300, ' ');
  const std::string text =
      complaint("run", cat(R"({"nodes":)", padding, R"({"a": "\u0031 + oops")", padding, "}}"));
  const std::vector<std::string> lines = split(text, '\n');
  check_contains(lines[0], "m.yaml:1:326: error: unknown name 'oops'");
  CHECK(lines[1].size() < 120);
  CHECK(lines[1].find("oops") == lines[2].find("^~~~"));
}

TEST_CASE("each kind of mistake is named, by run and by check") {
  struct Mistake {
    std::string model;
    std::string message;
    std::string hint;
  };
  const std::vector<Mistake> mistakes = {
      {"nodes: {y: sofmax(1.0)}", "1:12: error: node 'y': unsupported op 'sofmax'",
       "did you mean 'softmax'?"},
      {"nodes: {logits: 1, y: logit + 1}", "1:23: error: unknown name 'logit'",
       "did you mean 'logits'?"},
      {"nodes: {a: 1, b: 1.0, y: a + b}",
       "1:30: error: node 'y': cannot mix the dtypes int32 and float32", "cast(x, float32)"},
      {"nodes: {y: sqrt(range(3))}", "'x' of sqrt must be float, not int32", "cast(x, float32)"},
      {"nodes: {y: range(3) * 0.5}", "0.5", "cast that tensor"},
      {"nodes: {y: eye(2) @ eye(3)}",
       "1:19: error: node 'y': cannot multiply [2, 2] by [3, 3]: inner sizes 2 and 3 differ",
       "columns"},
      {"nodes: {y: range(2) + range(3)}", "cannot broadcast [2] with [3]", "from the last"},
      {"nodes: {a: b, b: c + 1, c: a, y: a}", "cycle: a -> b -> c -> a", "needs the value"},
      {"functions: {f(x): g(x), g(x): f(x)}\nnodes: {y: f(1)}", "cycle: f() -> g() -> f()",
       "may not call itself"},
      {"nodes:\n  a: 1\n  a: 2", "3:3: error: duplicate key 'a'", "2:3"},
      {"constants: {a: 1}\nnodes: {a: 2}", "2:9: error: duplicate name 'a'", "1:13"},
      {"nodes: {y: 1}\noutput: [y]", "2:1: error: unknown key 'output'", "did you mean 'outputs'?"},
      {"inputs: {x: flaot32}\nnodes: {y: x}", "1:13: error: unknown dtype 'flaot32'",
       "did you mean 'float32'?"},
      {"nodes:\n  y: sum([1], 0)", "'axis' of reduce_sum must be given by name", "axis=..."},
      {"nodes:\n  y: 1 < 2 & 3 < 4", "a comparison beside '&' needs parentheses",
       "(a < b) & (c < d)"},
      {"nodes:\n  y: (1 + 2", "2:12: error: expected ')', but the text ends here", "^"},
      {"nodes:\n  y: np.sum([1])", "but found '.'", "no module"},
      {"nodes:\n  y: {expr: sum(x, axis=1)}", "axis=1)", "quote"},
      {"nodes:\n  y: [1, 2] @ w", "2:13: error", "quote"},
      {"nodes:\n  y: {expr: '1', device: cuda}", "'cuda' is no device name", "did you mean 'gpu'?"},
      {"functions: {f(x): x @ x}\nnodes: {y: f(1)}", "1:21: error: node 'y': cannot multiply",
       "2:12: note: in f(), which is called here"},
      {"tsrun: 2\nnodes: {}", "format version 2", "later tsrun"},
      {cat("nodes: {y: '", std::string(5000, '('), "'}"), "nested more than 200 deep",
       "names of their own"},
  };
  for (const Mistake& mistake : mistakes) {
    for (const char* command : {"run", "check"}) {
      const std::string text = complaint(command, mistake.model);
      check_contains(text, mistake.message);
      check_contains(text, mistake.hint);
    }
  }
}

TEST_CASE("mistakes in feeds name the real inputs") {
  const std::string model =
      "inputs:\n  pixels: float32[N, 2]\n  labels: int32[N]\nnodes: {y: pixels, z: labels}";
  const std::string listed = "inputs are pixels: float32[N, 2], labels: int32[N]";
  const std::string missing = complaint("run", model);
  check_contains(missing, "m.yaml:2:3: error: input 'pixels' has no feed");
  check_contains(missing, "m.yaml:3:3: error: input 'labels' has no feed");
  check_contains(missing, listed);
  check_contains(complaint("run", model, {"-i", "pixel=1"}), "did you mean 'pixels'?");
  check_contains(complaint("run", model, {"-i", "image=1"}), listed);
  check_contains(complaint("run", model, {"-i", "pixels=[[1, 2]]", "-i", "labels=[1, 2]"}),
                 "N is 1 in input 'pixels'");

  const TempDir folder;
  REQUIRE(tsrun_with({"eval", "zeros([9, 2])", "-o", folder.path("x.npy")}).code == 0);
  const std::string cut = folder.write("cut.npy", folder.read("x.npy").substr(0, 150));
  check_contains(complaint("run", model, {"-i", "pixels=@" + cut}), "cut.npy: error: ");
}

TEST_CASE("check reports all that it finds, with dimensions by name") {
  const std::string text = complaint("check", R"(
inputs:
  x: float32[N, 4]
nodes:
  a: x @ eye(3)
  b: a + 1
  c: relu(nothing) + nowhere
  d: sofmax(x)
  e: x + cast(x, int32)
  f: 1 +
)");
  check_contains(text, "m.yaml:5:8: error: node 'a': cannot multiply [N, 4] by [3, 3]");
  check_contains(text, "m.yaml: 6 errors\n");
}

TEST_CASE("check finds wrong channels in an image of any size") {
  check_contains(complaint("check", R"(
inputs: {x: 'float32[N, H, W, 3]'}
nodes: {y: 'conv2d(x, ones([5, 5, 4, 8]), padding=VALID)'}
)"),
                 "m.yaml: 1 error\n");
}

TEST_CASE("a wrong feed is reported once, however many layers it would size") {
  const std::string errors =
      complaint("run", "inputs: {x: 'float32[N, 2]'}\nnodes: {y: 'Dense(Dense(x, 3), 4)'}",
                {"-i", "x=[[1, 2, 3]]"});
  CHECK(errors.starts_with("m.yaml:1:10: error: input 'x'"));
  CHECK(errors.find("error:") == errors.rfind("error:"));
}

TEST_CASE("a missing import is reported once, and its calls are not") {
  check_contains(complaint("check", "imports: {net: lost.onnx}\nnodes: {y: net(1), z: y + net(2)}"),
                 "m.yaml: 1 error\n");
}

TEST_CASE("the usual slips with data are traced to their cause") {
  const WorkFolder folder;
  folder.write("m.yaml", R"(
inputs: {x: 'float32[N, 2]', y: 'float32[N]'}
nodes: {loss: 'mean(square(Dense(x, 1)[:, 0] - y))', step: minimize(loss)})");
  folder.write("gap.csv", "a,b,y\n1,2,3\n4,5,6\n7,,9\n");
  folder.fails("train m.yaml --data gap.csv", 3, "first in row 3 of 'x', in column 2; impute(");
  folder.fails("train m.yaml gap.csv", 2, "give the data with --data FILE");
  folder.write("wide.csv", "id,a,b,y\n1,2,3,4\n");
  folder.fails("train m.yaml --data wide.csv", 2, "3 columns are left for it: id, a, b");

  folder.write("fixed.yaml", "inputs: {x: 'float32[2, 3]'}\nnodes: {y: 'reshape(x, [2, 3])'}");
  folder.fails("batch fixed.yaml gap.csv", 2, "export it with an open batch size");
  folder.write("planes.yaml", "inputs: {x: 'float32[N, 3, 8, W]'}\nnodes: {y: sum(x)}");
  folder.succeeds("eval 'ones([1, 8, 8, 3])' -o rows.npy");
  folder.fails("batch planes.yaml rows.npy", 2, "a picture has its channels last");
  check_contains(folder.tsrun("bench planes.yaml --random-feeds --runs 1").err,
                 "are 1 unless --dim");
  CHECK(folder.tsrun("bench planes.yaml --random-feeds --runs 1 --dim W=8").err.empty());
}

TEST_CASE("check accepts what some feeds would make right") {
  const std::string model = R"(
inputs: {x: 'float32[N, ?]', y: 'float32[M, 4]', n: 'int32[]', any: float32, at: 'int32[?, ?]'}
nodes:
  a: x @ eye(7)
  b: reshape(y, [-1, 28])
  c: x[:, :4] + y
  d: y[5000] + range(n, dtype=float32)
  e: any @ any
  f: y[:4] + ones([3, 4])
  g: scatter_nd(at, ones([2]), [3, 3])
)";
  CHECK(complaint("check", model) == "");
  check_contains(complaint("check", model, {"--dim", "M=3"}), "cannot reshape [3, 4] to [-1, 28]");
}

TEST_CASE("control characters in a model never reach the terminal") {
  const std::string text =
      complaint("run", R"({"nodes": [{"name": "\u001b[2J", "op": "\u001bc"}]})");
  check_contains(text, R"(node '\x1b[2J': unsupported op '\x1bc')");
}

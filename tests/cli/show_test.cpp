#include "tests/support/command.h"
#include "tests/support/files.h"
#include "tests/support/json.h"

using namespace tsrun;

namespace {

const std::string perceptron = example_model("mlp.yaml");

Outcome show(const std::string& text, std::vector<std::string> options) {
  const TempDir folder;
  options.insert(options.begin(), {"show", folder.write("model.yaml", text)});
  return tsrun_with(options);
}

/// Blocks of layers of five nodes, each layer with a weight.
std::string deep_model(int blocks, int layers) {
  std::string text = "inputs: {x: 'float32[N, 4]'}\nnodes:\n";
  std::string last = "x";
  for (int i = 0; i < blocks * layers; ++i) {
    const std::string scope = cat("block", i / layers, "/layer", i % layers, "/");
    text +=
        cat("  ", scope, "w: [1.0, 2, 3, 4]\n  ", scope, "n0: \"`", last, "` * `", scope, "w`\"\n");
    for (int n = 1; n < 4; ++n)
      text += cat("  ", scope, "n", n, ": \"tanh(`", scope, "n", n - 1, "`)\"\n");
    last = scope + "n3";
  }
  return text;
}

std::int64_t occurrences(const std::string& text, std::string_view piece) {
  std::int64_t count = 0;
  for (auto at = text.find(piece); at != std::string::npos; at = text.find(piece, at + 1)) ++count;
  return count;
}

}  // namespace

TEST_CASE("the summary has the inputs, outputs, parameters, ops and FLOPs") {
  const Json model(tsrun_with({"show", perceptron, "--dim", "N=10", "--format", "json"}).out);
  CHECK(model["inputs"].texts("type") == "float32[10, 4]");
  CHECK(model["outputs"].texts("name") == "probs, best/label");
  CHECK(model["parameters"].number() == 12 + 3 + 6 + 2);
  CHECK(model["ops"].with("name", "matmul")["count"].number() == 2);
  CHECK(model["ops"].with("name", "matmul")["flops"].number() == 2 * 10 * (12 + 6));
  CHECK(model["nodes"].with("name", "hidden")["flops"].number() == 10 * (2 * 12 + 3 + 3));
  CHECK(model["nodes"].with("name", "hidden")["inputs"].texts() == "x, w1, b1");

  const std::string text = tsrun_with({"show", perceptron}).out;
  check_contains(text, "mlp: tsrun model of 10 nodes\nparameters: 23 (92 B)\n");
  check_contains(text, " at N=1 ");
  check_contains(text, "probs       float32[N, 2]\n");
}

TEST_CASE("a file of another program keeps its own names for ops") {
  const Json model(tsrun_with({"show", example_model("mlp.onnx"), "--format", "json"}).out);
  CHECK(model["format"].text() == "ONNX");
  CHECK(model["ops"].with("name", "MatMul")["count"].number() == 2);
  CHECK(model["parameters"].number() == 23);
}

TEST_CASE("types follow the open dimensions, and what cannot be told is left open") {
  const Json model(show(R"(
inputs: {x: 'float32[N, T, 3]', anything: int32}
nodes:
  flat: reshape(x, [N, -1])
  rows: reshape(x, [-1, 3])
  top: top_k(x, 2)
  picked: boolean_mask(flat, flat > 0)
  odd: frobnicate(x)
  next: anything + 1
)",
                        {"--format", "json"})
                       .out);
  const auto type_of = [&](const char* name) {
    return model["nodes"].with("name", name)["type"].text();
  };
  CHECK(type_of("flat") == "float32[N, 3*T]");
  CHECK(type_of("rows") == "float32[N*T, 3]");
  CHECK(type_of("top") == "(float32[N, T, 2], int32[N, T, 2])");
  CHECK(type_of("picked") == "float32[?]");
  CHECK(type_of("anything") == "int32");
  CHECK(model["uncounted_nodes"].number() == 3);
  CHECK(model["ops"].with("name", "frobnicate")["supported"].spelling() == "false");
}

TEST_CASE("a loop counts once for each trip") {
  const Json model(show(R"(
inputs: {x: 'float32[7, 4]'}
functions:
  cell(state, row): state * row
nodes:
  last, all: scan(cell, init=ones([4]), over=x)
)",
                        {"--format", "json"})
                       .out);
  CHECK(model["flops"].number() == 7 * 4);
  CHECK(model["ops"].with("name", "scan")["count"].number() == 1);
  CHECK(model["ops"].with("name", "multiply")["count"].number() == 1);
}

TEST_CASE("--fetch leaves out what it does not need, and --values adds a run") {
  CHECK(
      tsrun_with({"show", perceptron, "-f", "hidden", "-i", "x=[[1, 2, 3, 4]]", "--values"}).out ==
      "node    type           op           FLOPs  value\n"
      "x       float32[1, 4]  input               [1, 2, 3, 4]\n"
      "w1      float32[4, 3]  constant            min -0.5  max 0.5  mean 0.083333  [0.5, -0.25, "
      "0, 0, ...]\n"
      "b1      float32[3]     constant            [0.5, 0, -0.25]\n"
      "hidden  float32[1, 3]  dense, relu     30  [0.5, 1.75, 1.5]\n");
}

TEST_CASE("a formula inlines what is used once, and defines the rest") {
  CHECK(tsrun_with({"show", perceptron, "--formula", "probs"}).out ==
        "probs = softmax(dense(relu(dense(x, w1, b1)), w2, b2))\nwhere\n  dense(x, w, b) = x @ w + "
        "b\n");
  CHECK(tsrun_with({"show", perceptron, "--formula", "probs", "--depth", "1"}).out ==
        "probs = softmax(logits)\n");
  CHECK(tsrun_with({"show", perceptron, "--formula", "x"}).out ==
        "x is an input of float32[N, 4]\n");
  const std::string model =
      "{inputs: {x: float32}, nodes: {a: x + 1, b: a * a, c: b - x, d: 2 / c}}";
  CHECK(show(model, {"--formula", "d"}).out == "d = 2 / (a * a - x)\nwhere\n  a = x + 1\n");
  check_contains(show(model, {"--formula", "e"}).err, "no node 'e'");
}

TEST_CASE("a formula of many doublings stays as short as its model") {
  std::string model = "inputs: {n0: float32}\nnodes:\n";
  for (int i = 1; i <= 200; ++i) model += cat("  n", i, ": n", i - 1, " * n", i - 1, "\n");
  CHECK(occurrences(show(model, {"--formula", "n200"}).out, "\n") == 201);
}

TEST_CASE("the plan has the fused groups, devices, transfers and source") {
  const std::string model = R"(
inputs: {x: 'float32[8]'}
nodes:
  a: x * 2
  b: exp(a)
  c: {op: sum, inputs: [b], device: cpu}
)";
  const Json shown(show(model, {"--plan", "--source", "--format", "json"}).out);
  CHECK(shown["plan"].texts("kind") == "transfer, kernel, transfer, kernel");
  CHECK(shown["plan"].items()[1]["nodes"].texts() == "a, b");
  CHECK(shown["plan"].items()[1]["device"].text() != "cpu");
  CHECK(shown["plan"].items()[3]["device"].text() == "cpu");
  check_contains(shown["source"].text(), "kernel ");
  check_contains(show(model, {"--plan", "-d", "cpu"}).out, "plan: 1 kernel, 0 transfers");
  check_contains(show(model, {"--source", "-d", "cpu"}).err, "there is no source");
}

TEST_CASE("scopes fold until a picture is readable, and open on request") {
  const std::string model = deep_model(20, 10);
  const auto boxes = [&](std::vector<std::string> options) {
    options.insert(options.end(), {"-o", "-"});
    const TempDir folder;
    const Outcome outcome =
        shell(cat("tsrun show ", folder.write("model.yaml", model), " ", join(options, " ")));
    CHECK(occurrences(outcome.out, " -> ") == occurrences(outcome.out, "<table") - 1);
    return occurrences(outcome.out, "<table");
  };
  CHECK(boxes({}) == 1 + 20);
  CHECK(boxes({"--depth", "2"}) == 1 + 200);
  CHECK(boxes({"--unfold", "block3/layer4"}) == 1 + 19 + 9 + 5);
  CHECK(boxes({"--unfold", "'*'"}) == 1 + 1000);
  check_contains(show(model, {"--unfold", "blok3", "-o", "-"}).err, "did you mean 'block3'?");
}

TEST_CASE("Graphviz draws the picture, and its absence is explained") {
  const TempDir folder;
  CHECK(tsrun_with(
            {"show", perceptron, "-i", "x=[[1, 2, 3, 4]]", "--values", "-o", folder.path("a.svg")})
            .code == 0);
  const std::string svg = folder.read("a.svg");
  CHECK(occurrences(svg, "class=\"node\"") == 10);
  CHECK(occurrences(svg, "class=\"edge\"") == 9);
  CHECK(occurrences(svg, "class=\"cluster\"") == 1);
  check_contains(svg, "[0.5, 1.75, 1.5]");

  const Outcome outcome =
      shell(cat("program=$(command -v tsrun); PATH=/nowhere $program show models/mlp.yaml -o ",
                folder.path("a.svg")));
  CHECK(outcome.code == 2);
  check_contains(outcome.err, "needs Graphviz");
  CHECK(folder.read("a.svg") == svg);
  CHECK(tsrun_with({"show", perceptron, "-o", folder.path("a.bmp")}).code == 2);
}

TEST_CASE("GraphML has yEd's groups, labels and places") {
  const TempDir folder;
  const std::string path = folder.path("a.graphml");
  REQUIRE(tsrun_with({"show", perceptron, "-o", path}).code == 0);
  const auto ask = [&](const std::string& query) {
    return shell(cat("xmllint --xpath \"", query, "\" ", path)).out;
  };
  CHECK(ask("count(//*[local-name()='ShapeNode']/*[local-name()='NodeLabel'])") == "10\n");
  CHECK(ask("count(//*[@yfiles.foldertype='group']//*[local-name()='node'])") == "2\n");
  CHECK(ask("count(//*[local-name()='edge'][@source = //@id][@target = //@id])") == "9\n");
  CHECK(ask("count(//*[local-name()='Geometry'][@y = 0])") == "5\n");
}

TEST_CASE("a variable's first value is no further parameter, but a node that is a list is one") {
  const std::string text = R"(
constants: {first: [[1.0, 2], [3, 4]]}
variables: {w: first}
nodes: {b: '[1.0, 2]', y: w * b}
)";
  CHECK(Json(show(text, {"--format", "json"}).out)["parameters"].number() == 4 + 2);
}

TEST_CASE("a long model without scopes folds into runs of nodes") {
  std::string model = "inputs: {n0: 'float32[2]'}\nnodes:\n";
  for (int i = 0; i < 401; ++i) model += cat("  n", i + 1, ": tanh(n", i, ") + n0\n");
  const TempDir folder;
  const auto boxes = [&](std::vector<std::string> options) {
    options.insert(options.end(), {"-o", folder.path("graph.dot")});
    show(model, options);
    return std::ranges::count_if(
        split(folder.read("graph.dot"), '\n'),
        [](const std::string& line) { return line.find("<table") != std::string::npos; });
  };
  CHECK(boxes({}) == 42);
  check_contains(folder.read("graph.dot"), "n11 to n20");
  CHECK(boxes({"--unfold", "*"}) == 402);
}

TEST_CASE("sizes are shown as formulas, and a kernel has the names of an imported model's nodes") {
  const TempDir folder;
  folder.write("net.yaml", "inputs: {x: 'float32[M, 2]'}\nnodes: {squashed: tanh(x)}");
  const std::string model = folder.write("model.yaml", R"(
imports: {net: net.yaml}
inputs: {a: 'float32[N, 2]', b: 'float32[P, 2]'}
nodes:
  both: concat([a, b])
  head: both[:4096]
  y: net(head)
  count: sum(boolean_mask(y, y > 0))
)");
  const std::string nodes = tsrun_with({"show", model, "--nodes"}).out;
  check_contains(nodes, "float32[N + P, 2]");
  check_contains(nodes, "float32[min(N + P, 4096), 2]");
  check_contains(tsrun_with({"show", model, "--plan"}).out, "y/squashed");
  check_contains(tsrun_with({"show", model, "--plan", "--format", "json"}).out, R"("flops": null)");
}

TEST_CASE("check reports a mismatch that no size would mend, and no other") {
  const TempDir folder;
  const auto check_sum = [&](const std::string& sum) {
    return tsrun_with(
        {"check", folder.write("model.yaml", "inputs: {x: 'float32[N]'}\nnodes:\n  y: " + sum)});
  };
  check_contains(check_sum("pad(x, [[1, 1]]) + pad(x, [[1, 2]])").err,
                 "sizes N + 2 and N + 3 differ");
  CHECK(check_sum("x + ones([3])").code == 0);
  CHECK(check_sum("x[1:] + x[:-1]").code == 0);
}

#include <doctest/doctest.h>

#include "tests/ops/declared_examples.h"
#include "tests/ops/examples.h"
#include "tests/support/command.h"
#include "tests/support/files.h"
#include "tests/support/gem.h"

using namespace tsrun;

namespace {

std::string results_of(const std::string& model, std::vector<std::string> options) {
  options.insert(options.end(), {model, "-d", "cpu", "--format", "json", "--random-feeds"});
  const Outcome outcome = tsrun_with(options);
  REQUIRE_MESSAGE(outcome.code == 0, outcome.err);
  return outcome.out;
}

/// Checks that the model gives the same bits as YAML and as JSON, and that converting those again
/// changes nothing. Gives the YAML.
std::string round_trip(const std::string& text, const std::vector<std::string>& options = {}) {
  const TempDir folder;
  const std::string original = folder.write("original.yaml", text);
  const std::string want = results_of(original, options);
  for (const char* name : {"new.yaml", "new.json"}) {
    const std::string path = folder.path(name);
    REQUIRE(tsrun_with({"convert", original, path}).err == "");
    const std::string first = folder.read(name);
    INFO(first.substr(0, 2000));
    CHECK(results_of(path, options) == want);
    const TempDir other;
    CHECK(tsrun_with({"convert", path, other.path(name)}).err == "");
    CHECK(other.read(name) == first);
  }
  return folder.read("new.yaml");
}

}  // namespace

TEST_CASE("a model in the writer's own style is written as it is") {
  const std::string model = R"yaml(tsrun: 1
name: tidy
seed: 3
inputs:
  x: float32[N, 2]
  rate: {type: "float32[]", default: 0.5}
constants:
  w: [[1.0, -1.0], [0.5, 2.0]]
  ids: {dtype: uint8, data: [1, 0]}
variables:
  b: zeros([2])
  seen: {init: 0, trainable: false}
functions:
  scaled(v, by): v * by
  cell(h, row):
    nodes:
      z: tanh(h + row)
    returns: "[z, z]"
nodes:
  logits: scaled(x @ w, rate) - (b - 1) * -N
  best, index: top_k(logits[:, ::-1], k=1)
  last, states: scan(cell, over=x, init=b)
  count: assign_add(seen, 1)
  head/label: {expr: "argmax(logits, axis=1)", device: cpu, after: [count]}
outputs: [best, states, head/label, ids]
tests:
  - name: one row
    feeds: {x: [[2, 4]]}
    assert: [all(best > 0)]
)yaml";
  CHECK(round_trip(model) == model);
}

TEST_CASE("the example of each op survives conversion") {
  round_trip(model_of_examples(ops_with_plain_examples()));
  for (const Op& op : registry().all()) {
    // A path must be fed.
    if (!op.example.model.empty() && !op.example.model.starts_with("inputs:"))
      round_trip(model_of_examples({&op}));
  }
  for (const auto* examples : all_examples) {
    std::string model = cat(example_constants, "\nnodes:\n");
    for (int i = 0; const Example& example : *examples)
      model += cat("  e", i++, ": ", json_string(example.expression), "\n");
    round_trip(model);
  }
}

TEST_CASE("random nodes keep their streams") {
  round_trip(R"(
functions:
  noisy(v, by): v + normal([3]) * by
nodes:
  swapped: maximum(y=uniform([3]), x=normal([3]))
  called: noisy(by=uniform([3]), v=normal([3]))
  a, b: unstack(uniform([2, 3]))
  long: uniform([2]) + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1
  scope: {nodes: {inner: 'dropout(ones([8]), rate=0.5)'}}
)");
}

TEST_CASE("any name is kept") {
  const std::vector<std::string> names = {
      "a, b",         "true", "None", "inf", "nan",  "float32", "1e3",
      "x: y # z",     "`",    "'\"",  "<<",  "\n\t", "größe",   "~",
      "\xe2\x80\xa8", " ",    "add",  "v:0", "[0]",  "no",      std::string(1500, 'n')};
  for (const std::size_t first : {0, 1}) {
    // The first name calls for a list of nodes, and the others do with a map.
    std::vector<JsonObject> nodes;
    std::string last = "1.5";
    for (const std::string& name : std::span(names).subspan(first)) {
      const std::vector inputs = {last, std::string("2")};
      nodes.push_back(JsonObject().add("name", name).add("op", "add").add("inputs", inputs));
      last = name;
    }
    nodes.push_back(JsonObject().add("name", "e").add("expr", "[True, ones([1])[null][0, 0] > 0]"));
    round_trip(JsonObject()
                   .add("nodes", nodes)
                   .add("outputs", std::vector<std::string>{last, "e", "inf"})
                   .text());
  }
}

TEST_CASE("a node's name does not hide a literal") {
  round_trip(R"(
nodes:
  inf: 1.0
  nan: 2.0
  e: {op: add, inputs: [[.inf, -.inf, .nan], inf]}
)");
}

TEST_CASE("tensors keep their dtypes and bits") {
  round_trip(R"(
inputs:
  text: {type: "string[]", default: a + b}
  joined: {type: "string[]", default: {expr: upper(text)}}
constants:
  edges: {dtype: float32, data: [-0.0, 1e-45, 3.4028235e38, nan, -inf]}
  open: [1, .inf]
  half: {dtype: float16, data: [0.1, 65504]}
  largest: {dtype: uint64, data: 18446744073709551615}
  lowest: -9223372036854775808
  empty: {dtype: int8, shape: [2, 0, 3], data: []}
  bytes: {dtype: string, data: [{base64: /wA=}, "it's \"x\"", nan]}
nodes:
  e: {op: multiply, inputs: [{dtype: float64, data: 0.1}, open]}
outputs: [joined, edges, half, largest, lowest, empty, bytes, e]
)");
}

TEST_CASE("a gem's model keeps its order and its unset variables") {
  const std::string text =
      round_trip(GemFile()
                     .node("variable_v2", "v", {}, ":var_name: weight", "float32")
                     .constant("two", "2.0", "float32")
                     .node("assign", "init", {"two"}, ":var_name: weight", "float32")
                     .node("mul", "y", {"v", "two"}, "", "float32")
                     .text(),
                 {"--run", "init", "-f", "y"});
  check_contains(text, "sequential: true\n");
  check_contains(text, "  weight: {init: two, unset: true, type: float32}\n");
}

TEST_CASE("a node that cannot run keeps its message") {
  const TempDir folder;
  const std::string gem = folder.write(
      "gem.yaml", GemFile()
                      .constant("w", "2.0", "float32")
                      .node("apply_gradient_descent", "step", {"w", "w", "w"}, "", "float32")
                      .node("mul", "y", {"w", "w"}, "", "float32")
                      .text());
  const std::string path = folder.path("native.yaml");
  REQUIRE(tsrun_with({"convert", gem, path}).err == "");
  CHECK(tsrun_with({"check", path}).code == 0);
  check_contains(results_of(path, {}), "4.0");
  check_contains(tsrun_with({path, "-f", "step"}).err, "a frozen model cannot be trained");

  const std::string lacking = "{nodes: {a: '1 + 1', b: 'frobnicate(a) * 2'}, outputs: [a]}";
  check_contains(round_trip(lacking), "{op: frobnicate, inputs: [a]}");
}

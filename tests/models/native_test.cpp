#include <doctest/doctest.h>

#include "tests/support/evaluate.h"

using namespace tsrun;

TEST_CASE("entries stand in any order, and unused nodes are the default outputs") {
  Loaded model("nodes:\n  c: b * k\n  b: a + 1\n  d: -a\n  a: 1.5\nconstants: {k: 2, spare: 3}");
  CHECK(join(model.graph().outputs) == "c, d");
  CHECK(model.fetch("c") == "float32[] 5.0");
}

TEST_CASE("a constant without a dtype takes one from each use") {
  Loaded model(
      "constants: {k: [1, 2], third: 1 / 3}\nnodes:\n  a: cast(3, uint8) * k\n  b: cast(3, "
      "float64) * third");
  CHECK(model.fetch("a") == "uint8[2] [3, 6]");
  CHECK(model.fetch("b") == "float64[] 1.0");
  CHECK(model.fetch("k") == "int32[2] [1, 2]");
}

TEST_CASE("inputs have defaults, and dimensions are integers") {
  Loaded model(
      "inputs:\n  x: float32[N, ?]\n  rate: {type: 'float32[]', default: 2}\nnodes:\n  y: sum(x) * "
      "rate / N");
  CHECK(model.fetch("y", "x: [[1], [2]]") == "float32[] 3.0");
  CHECK(model.fetch("y", "{x: [[1, 2]], rate: 1}") == "float32[] 3.0");
}

TEST_CASE("functions take keywords, see the model, give several results and hide ops") {
  Loaded model(R"(
constants: {mean: 10}
functions:
  relu(x): x + mean
  both(a, b):
    nodes:
      mean: (a + b) // 2
    returns: [relu(mean), a - b]
nodes:
  high, low: both(b=1, a=5)
  pair: both(high, low)
  m: mean([mean, 20])
)");
  CHECK(model.fetch("high") == "int32[] 13");
  CHECK(model.fetch("low") == "int32[] 4");
  CHECK(model.fetch("pair") == "int32[] 18");
  CHECK(model.fetch("pair:1") == "int32[] 9");
  CHECK(model.fetch("m") == "float32[] 15.0");
}

TEST_CASE("scopes nest, and inner names come first") {
  Loaded model(R"(
nodes:
  x: 1
  outer:
    nodes:
      x: x + 10
      inner:
        nodes: {y: x + 100}
      z: "`inner/y` + 1000"
  top: "`outer/z` + x"
)");
  CHECK(model.fetch("outer/inner/y") == "int32[] 111");
  CHECK(model.fetch("top") == "int32[] 1112");
}

TEST_CASE("the list form takes any names, and an exact name wins over NAME:N") {
  Loaded model(R"json({"nodes": [
    {"name": "a, b", "op": "const", "attrs": {"value": [[1, 2], [3, 4]], "dtype": "int8"}},
    {"name": "rows", "op": "unstack", "inputs": ["a, b"]},
    {"name": "rows:0", "expr": "cast([7, 8], int8)"},
    {"name": "<y>", "op": "concat", "inputs": ["rows:0", "rows:1"], "attrs": {"axis": -1}}]})json");
  CHECK(model.fetch("<y>") == "int8[4] [7, 8, 3, 4]");
}

TEST_CASE("a literal still adapts after a call, and when it is fed to a constant") {
  Loaded model(
      "constants: {k: 2}\nfunctions: {'f(v, s)': v * s}\nnodes:\n  y: f(cast(1, float64), 0.1) * "
      "k");
  CHECK(model.fetch("y") == "float64[] 0.2");
  CHECK(model.fetch("y", "k: 4") == "float64[] 0.4");
  CHECK(model.fetch("y", "k: 0.5") == "float64[] 0.05");
}

TEST_CASE("y, no and on are names, and 1e-3 is a number") {
  CHECK(Loaded("nodes:\n  no: 1e-3\n  on: no * 1000\n  y: on").fetch("y") == "float32[] 1.0");
}

#include <doctest/doctest.h>

#include "tests/support/gem.h"

using namespace tsrun;

TEST_CASE("tensor_stream: a frozen model runs although it holds nodes that cannot") {
  GemFile file;
  file.node("placeholder", "X", {}, ":shape: ", "float32");
  file.constant("weight", "0.25", "float32");
  file.node("mul", "add:0", {"X", "weight"});
  file.node("launch_rockets", "/other", {"add:0", "gone"});
  for (const std::string& device : back_ends) {
    CHECK(Loaded(file.text(), device).fetch("add:0", "X: [4, 8]") == "float32[2] [1.0, 2.0]");
  }
}

TEST_CASE("tensor_stream: the gem's conventions") {
  GemFile file;
  file.constant("zero", "0", "int32").constant("one", "1", "int32").constant("three", "3", "int32");
  file.constant("half", "0.5", "float32").constant("none", "[]", "float32");
  file.constant("m", "[[-7, 2], [3, 4]]", "int32").constant("rows", "[true, false]", "boolean");
  file.node("const", "false", {}, ":shape: []", "boolean");
  file.node("const", "packed", {},
            R"(value: "\x01\0\0\0\x02\0\0\0", shape: [2], data_type: int32)");
  file.node("range", "counted", {"three", "zero", "one"});
  file.node("mul", "promoted", {"m", "half"}).node("div", "floored", {"m", "three"});
  file.node("max", "elementwise", {"m", "three"}).node("sum", "unchanged", {"m", "none"});
  file.node("mean", "truncated", {"m", "one"}).node("argmax", "first", {"m", "one"});
  file.node("zeros_like", "zeros", {"m"}).node("where", "picked", {"rows", "m", "zeros"});
  file.node("concat", "joined", {"one", "m", "m"});
  file.node("unstack", "tuple", {"m"}, ":axis: -1").node("identity", "same", {"tuple"});
  file.node("index", "column", {"same", "one"});

  Loaded model(file.text());
  CHECK(model.fetch("false") == "bool[] false");
  CHECK(model.fetch("packed") == "int32[2] [1, 2]");
  CHECK(model.fetch("counted") == "int32[3] [0, 1, 2]");
  CHECK(model.fetch("promoted") == "float32[2, 2] [[-3.5, 1.0], [1.5, 2.0]]");
  CHECK(model.fetch("floored") == "int32[2, 2] [[-3, 0], [1, 1]]");
  CHECK(model.fetch("elementwise") == "int32[2, 2] [[3, 3], [3, 4]]");
  CHECK(model.fetch("unchanged") == "int32[2, 2] [[-7, 2], [3, 4]]");
  CHECK(model.fetch("truncated") == "int32[2] [-2, 3]");
  CHECK(model.fetch("first") == "int32[2] [1, 1]");
  CHECK(model.fetch("picked") == "int32[2, 2] [[-7, 2], [0, 0]]");
  CHECK(model.fetch("joined") == "int32[2, 4] [[-7, 2, -7, 2], [3, 4, 3, 4]]");
  CHECK(model.fetch("column") == "int32[2] [2, 4]");
}

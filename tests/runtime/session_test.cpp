#include <doctest/doctest.h>

#include "tests/support/evaluate.h"
#include "tests/support/files.h"
#include "tests/support/tensors.h"

using namespace tsrun;

TEST_CASE("only what the fetches need is run, fed or even supported") {
  Loaded model(R"(
inputs: {x: 'int32[]', other: 'int32[2]'}
nodes:
  y: x + 1
  z: other // 0
  odd: frobnicate(y, mode=fast)
)");
  CHECK(model.fetch("y", "x: 1") == "int32[] 2");
  CHECK(model.fetch("y", "{x: 1, other: [[0.5]]}") == "int32[] 2");
  CHECK(error_of([&] { model.fetch("odd", "x: 1"); }).kind() == Error::Kind::UnsupportedOp);
}

TEST_CASE("a fed node cuts the graph, and keeps its dtype") {
  Loaded model("inputs: {x: 'float32[N]'}\nnodes:\n  h: exp(x)\n  y: h + 1");
  CHECK(model.fetch("y", "h: [1, 2]") == "float32[2] [2.0, 3.0]");
}

TEST_CASE("a feed is converted only if no value changes, or between floats") {
  Loaded model("inputs: {i: int32, f: float16}\nnodes: {a: i, b: f}");
  CHECK(model.fetch("a", "i: 2.0") == "int32[] 2");
  CHECK(model.fetch("a", "i: {dtype: uint8, data: [255]}") == "int32[1] [255]");
  CHECK(model.fetch("b", "f: {dtype: float64, data: 0.1}") == "float16[] 0.1");
  check_says(error_of([&] { model.fetch("a", "i: [1, 2.5]"); }), "the feed for 'i' must be int32");
  check_says(error_of([&] { model.fetch("a", "i: 3000000000"); }), "3000000000");
}

TEST_CASE("a plan serves other feed shapes, and other values that shape it") {
  Loaded model("inputs: {x: 'int32[N]', n: 'int32[]'}\nnodes:\n  y: reshape(x, [n // 2, -1]) + N");
  CHECK(model.fetch("y", "{x: [1, 2], n: 2}") == "int32[1, 2] [[3, 4]]");
  CHECK(model.fetch("y", "{x: [5, 6], n: 3}") == "int32[1, 2] [[7, 8]]");
  CHECK(model.session().cached_plans() == 1);
  CHECK(model.fetch("y", "{x: [5, 6], n: 4}") == "int32[2, 1] [[7], [8]]");
  CHECK(model.fetch("y", "{x: [5], n: 2}") == "int32[1, 1] [[6]]");
  const std::size_t lowerings = model.session().lowerings();
  for (int size = 1; size < 40; ++size) {
    CHECK(model.fetch("y", cat("{n: 2, x: ", Ints(size), "}"))
              .starts_with(cat("int32[1, ", size, "]")));
  }
  CHECK(model.session().lowerings() <= lowerings + 1);
}

TEST_CASE("a later run leaves earlier results alone") {
  for (const std::string& device : back_ends) {
    Loaded model("inputs: {x: 'int32[2]'}\nnodes: {y: x * 2}", device);
    const auto first = model.run(feeds_from("x: [1, 2]"));
    const auto second = model.run(feeds_from("x: [3, 4]"));
    CHECK(summary(first[0].tensor) == "int32[2] [2, 4]");
    CHECK(summary(second[0].tensor) == "int32[2] [6, 8]");
  }
}

TEST_CASE("over many runs, constant parts are computed once") {
  Profiler profiler;
  Loaded model("inputs: {x: 'float32[3, 3]'}\nnodes:\n  y: x @ (eye(3) * 2) + exp(zeros([3]))",
               shared_context(),
               {.placement = {.device = "cpu", .expected_runs = 100}, .profiler = &profiler});
  model.plan();
  model.plan();
  model.plan();
  REQUIRE(profiler.entries().size() > 1);
  for (const Profiler::Entry& kernel : profiler.entries())
    CHECK(kernel.calls == (kernel.step.op == "matmul+add" ? 3 : 1));
  CHECK(model.fetch("y", "x: [[1, 2, 3], [0, 0, 0], [1, 1, 1]]") ==
        "float32[3, 3] [[3.0, 5.0, 7.0], [1.0, 1.0, 1.0], [3.0, 3.0, 3.0]]");
}

#include <doctest/doctest.h>

#include "frontend/check.h"
#include "io/tensors/tensor_text.h"
#include "tests/support/evaluate.h"
#include "tests/support/files.h"

using namespace tsrun;

namespace {

/// A model whose printed lines and new plans are noted.
struct Observed {
  explicit Observed(const std::string& text, const std::string& device = "cpu")
      : model(text, shared_context(),
              {.placement = {device},
               .print = [this](std::string_view line) { printed += line; },
               .on_new_plan = [this](const Plan& /*plan*/) { ++plans; }}) {}

  std::string printed;
  int plans = 0;
  Loaded model;
};

}  // namespace

TEST_CASE("only the taken branch runs, and one plan serves both outcomes") {
  const std::string text = R"(
inputs: {k: 'int32[]'}
variables: {misses: 0}
nodes:
  found: print(gather([10, 20], k), message="found")
  y: cond(k < 2, found, 100 // (k - 1) + assign_add(misses, 1))
)";
  for (const std::string& device : back_ends) {
    Observed run(text, device);
    CHECK(run.model.fetch("y", "{k: 1}") == "int32[] 20");
    CHECK(run.model.fetch("y", "{k: 3}") == "int32[] 51");
    CHECK(run.model.fetch("y", "{k: 5}") == "int32[] 27");
    CHECK(run.model.fetch("y", "{k: 0}") == "int32[] 10");
    CHECK(run.printed == "found 20\nfound 10\n");
    CHECK(run.plans == 1);
    check_says(error_of([&] { run.model.fetch("y", "{k: -1}"); }), "index -1 is out of range");
    CHECK(run.model.fetch("misses") == "int32[] 2");
  }
}

TEST_CASE("a node that two branches share runs once, and only if one is taken") {
  Observed run(R"(
inputs: {k: 'int32[]'}
nodes:
  shared: print(k * 10)
  y: cond(k > 1, shared, 0) + cond(k > 2, shared, 0) + cond(k > 9, [1, 2][7 + k * 0], 0)
)");
  CHECK(run.model.fetch("y", "{k: 1}") == "int32[] 0");
  CHECK(run.model.fetch("y", "{k: 2}") == "int32[] 20");
  CHECK(run.model.fetch("y", "{k: 3}") == "int32[] 60");
  CHECK(run.printed == "20\n30\n");
}

TEST_CASE(
    "an untaken branch may lack a feed, be ill-shaped or be unsupported; and shapes may differ") {
  Loaded model(R"(
inputs: {k: 'int32[]', extra: 'float32[2]'}
nodes:
  y: case([[k == 0, extra], [k == 1, ones([2]) + ones([3])], [k == 2, mystery(k)], [k == 3, zeros([k])]], default="none")
)");
  CHECK(model.fetch("y", "{k: 4}") == R"(string[] "none")");
  CHECK(model.fetch("y", "{k: 3}") == "float32[3] [0.0, 0.0, 0.0]");
  CHECK(model.fetch("y", "{k: 0, extra: [1, 2]}") == "float32[2] [1.0, 2.0]");
  check_says(error_of([&] { model.fetch("y", "{k: 0}"); }), "input 'extra' has no feed");
  check_says(error_of([&] { model.fetch("y", "{k: 1}"); }), "cannot broadcast [2] with [3]");
  check_says(error_of([&] { model.fetch("y", "{k: 2}"); }), "unsupported op 'mystery'");
}

TEST_CASE(
    "an assignment that a branch shares with a fetch happens once, whichever branch is taken") {
  Loaded model(R"(
inputs: {k: 'int32[]'}
variables: {n: 0}
nodes:
  bump: assign_add(n, 1)
  maybe: cond(k > 0, bump, -1)
  both: maybe + bump * 0
  wrap: cond(assign_add(n, 1) > 3, assign(n, 0), n)
)");
  CHECK(model.fetch("maybe", "{k: 0}") == "int32[] -1");
  CHECK(model.fetch("both", "{k: 0}") == "int32[] -1");
  CHECK(model.fetch("both", "{k: 1}") == "int32[] 2");
  CHECK(model.fetch("wrap") == "int32[] 3");
  CHECK(model.fetch("wrap") == "int32[] 0");
  CHECK(model.fetch("n") == "int32[] 0");
}

TEST_CASE("an exclusive case fails if two conditions hold") {
  Loaded model(
      "inputs: {k: 'int32[]'}\nnodes:\n  y: case([[k > 0, 1], [k > 5, 2]], default=0, "
      "exclusive=true)");
  CHECK(model.fetch("y", "{k: 3}") == "int32[] 1");
  const Error error = error_of([&] { model.fetch("y", "{k: 6}"); });
  check_says(error, "more than one condition");
  CHECK(error.kind() == Error::Kind::Runtime);
}

TEST_CASE(
    "a while loop with a conditional and an assignment is compiled once for any number of trips") {
  const std::string text = R"(
inputs: {start: 'int32[]'}
variables: {odd: 0}
functions:
  goes_on(n, steps): n != 1
  collatz(n, steps): ['cond(n % 2 == 0, n // 2, 3 * n + 1 + 0 * assign_add(odd, 1))', steps + 1]
nodes:
  last, steps: while(goes_on, collatz, [start, 0])
)";
  for (const std::string& device : back_ends) {
    Observed run(text, device);
    CHECK(run.model.fetch("steps", "{start: 27}") == "int32[] 111");
    CHECK(run.model.fetch("steps", "{start: 1}") == "int32[] 0");
    CHECK(run.model.fetch("steps", "{start: 6}") == "int32[] 8");
    CHECK(run.plans == 1);
    CHECK(run.model.fetch("odd") == "int32[] 43");
  }
}

TEST_CASE("a print in a loop runs on each trip, and not again for the gradient") {
  Observed run(R"(
inputs: {x: 'float32[2]'}
functions:
  inner(state): state + print(1.0, message="inner")
  cell(state, row): scan(inner, init=print(state * row), length=2)[0]
nodes:
  outside: print(3.0, message="outside")
  y: scan(cell, init=outside, over=x)[0]
  slope: gradient(y, x)
)");
  CHECK(run.model.fetch("slope", "{x: [2, 5]}") == "float32[2] [15.0, 8.0]");
  CHECK(run.printed == "outside 3.0\n6.0\ninner 1.0\ninner 1.0\n40.0\ninner 1.0\ninner 1.0\n");
}

TEST_CASE("scan takes several states and sequences, in either direction and of any length") {
  const std::string text = R"(
inputs: {a: 'int32[T]'}
functions:
  delay(older, old, row): [old, row, older]
  dot(total, p, q): total + p * q
  label(row): where(row > 1, "big", "small")
nodes:
  delayed: scan(delay, init=[0, 0], over=a)[2]
  last, sums: scan(dot, init=0, over=[a, a * 10], reverse=true)
  labels: map_fn(label, a)
)";
  for (const std::string& device : back_ends) {
    Loaded model(text, device);
    CHECK(model.fetch("delayed", "{a: [1, 2, 3, 4, 5, 6, 7]}") == "int32[7] [0, 0, 1, 2, 3, 4, 5]");
    CHECK(model.fetch("sums", "{a: [1, 2, 3]}") == "int32[3] [140, 130, 90]");
    CHECK(model.fetch("sums", "{a: []}") == "int32[0] []");
    CHECK(model.fetch("labels", "{a: [1, 2]}") == R"(string[2] ["small", "big"])");
  }
}

TEST_CASE("a loop's values may be passed along, swapped, or the same on every trip") {
  const std::string text = R"(
inputs: {x: 'float32[]'}
functions:
  goes_on(i, a, b): i < 3
  swap(i, a, b): [i + 1, b, a]
  same(state, row): state
  fixed(state, row): x * 3
nodes:
  i, a, b: while(goes_on, swap, [0, x + 1, x * 3])
  long: {op: while, inputs: [goes_on, swap, [0, 5, 6]]}
  y: stack([a - b, scan(same, init=x * 2, over=range(2))[0] + 1, cond(x > 0, scan(fixed, init=0.0, over=range(2))[0], 0)])
)";
  for (const std::string& device : back_ends) {
    Loaded model(text, device);
    CHECK(model.fetch("y", "{x: 7}") == "float32[3] [13.0, 15.0, 21.0]");
    CHECK(model.fetch("long:1") == "int32[] 6");
  }
}

TEST_CASE(
    "a bare number in a branch takes the other branch's dtype, however the branch is decided") {
  Loaded model(
      "inputs: {p: 'bool[]', x: 'float64[]'}\nnodes:\n  fed: cond(p, x, 0)\n  computed: cond(x > "
      "0, x, 0)\n  both: cond(p, 0.5, 1)");
  CHECK(model.fetch("fed", "{p: false, x: 1}") == "float64[] 0.0");
  CHECK(model.fetch("computed", "{x: -1}") == "float64[] 0.0");
  CHECK(model.fetch("both", "{p: false}") == "float32[] 1.0");
}

TEST_CASE("an assertion guards what comes after it, in a branch and before a computed shape") {
  Loaded model(R"(
inputs: {k: 'int32[]'}
functions:
  guarded():
    nodes:
      picked: {expr: 'gather([1, 2], k)', after: ['assert_less(k, 2, "too far")']}
    returns: picked
nodes:
  in_branch: cond(k > 0, guarded, 0)
  shaped: {expr: 'reshape([1, 2], [k])', after: ['assert_less(k, 3, "too far")']}
)");
  for (const char* node : {"in_branch", "shaped"})
    check_says(error_of([&] { model.fetch(node, "{k: 5}"); }), "too far");
}

TEST_CASE("a gradient reaches the value that a variable has when a loop that assigns it starts") {
  Loaded model(R"(
variables: {w: 2.0}
functions:
  cell(state):
    nodes:
      product: state * w
      next: {expr: product, after: ['assign(w, w + 1)']}
    returns: next
nodes:
  slope: gradient(scan(cell, init=3.0, length=2)[0], w)
)");
  CHECK(model.fetch("slope") == "float32[] 9.0");
}

TEST_CASE("loops whose shapes change are unrolled") {
  Loaded model(R"(
inputs: {limit: 'int32[]'}
functions:
  is_short(list): list[-1] < limit
  extended(list): concat([list, [list[-1] + list[-2]]])
  prefix(i): sum(range(10)[:i])
nodes:
  fibonacci: while(is_short, extended, [1, 1])
  prefixes: map_fn(prefix, range(limit))
)");
  CHECK(model.fetch("fibonacci", "{limit: 10}") == "int32[7] [1, 1, 2, 3, 5, 8, 13]");
  CHECK(model.fetch("fibonacci", "{limit: 3}") == "int32[4] [1, 1, 2, 3]");
  CHECK(model.fetch("prefixes", "{limit: 5}") == "int32[5] [0, 0, 1, 3, 6]");
}

TEST_CASE("a fault in a loop's body names its place") {
  for (const std::string& device : back_ends) {
    Loaded model(
        "inputs: {a: 'int32[3]'}\nfunctions:\n  share(row): 12 // row\nnodes:\n  y: map_fn(share, "
        "a)",
        device);
    check_says(error_of([&] { model.fetch("y", "{a: [1, 0, 2]}"); }),
               "model.yaml:3:18: error: node 'y': integer division by zero");
    CHECK(model.fetch("y", "{a: [1, 3, 2]}") == "int32[3] [12, 4, 6]");
  }
}

TEST_CASE("assertions fail with the first bad element, and a failed run assigns nothing") {
  const std::string text = R"(
inputs: {x: 'float32[3]'}
variables: {runs: 0}
nodes:
  same: assert_equal(x, [1, 2, 3], message="unexpected x")
  small: assert_less(x, 3)
  large: assert_greater(x, 1)
  sorted: assert(x[0] < x[1], [x])
  logs: check_numerics(log(x), "bad log")
  counted: {expr: 'assign_add(runs, 1)', after: [same]}
)";
  for (const std::string& device : back_ends) {
    Loaded model(text, device);
    const auto failure = [&](const std::string& node, const std::string& x) {
      Error error = error_of([&] { model.fetch(node, "{x: " + x + "}"); });
      CHECK(error.kind() == Error::Kind::Runtime);
      return error.message();
    };
    CHECK(failure("counted", "[1, 2.5, 4]") ==
          "node 'same': unexpected x: the assertion 2.5 == 2.0 is false at [1] (2 of 3 elements "
          "fail)");
    CHECK(model.fetch("counted", "{x: [1, 2, 3]}") == "int32[] 1");
    CHECK(failure("logs", "[1, 0, -1]") ==
          "node 'logs': bad log: the tensor holds -Inf at [1] (2 of 3 elements fail)");
    if (device != "cpu") continue;
    CHECK(failure("small", "[1, 2, 3]") ==
          "node 'small': the assertion 3.0 < 3.0 is false at [2] (1 of 3 elements fail)");
    CHECK(failure("large", "[1, 2, 3]") ==
          "node 'large': the assertion 1.0 > 1.0 is false at [0] (1 of 3 elements fail)");
    CHECK(failure("sorted", "[2, 1, 3]") ==
          "node 'sorted': the assertion is false: [2.0, 1.0, 3.0]");
  }
}

TEST_CASE("a size that depends on data is read without computing its costly inputs twice") {
  const std::string text = R"(
inputs: {x: 'float32[2, 2]'}
nodes:
  scores: x @ x
  kept: boolean_mask(scores, scores > 9)
)";
  for (const std::string& device : back_ends) {
    Loaded model(text, device);
    CHECK(model.fetch("kept", "{x: [[1, 2], [3, 4]]}") == "float32[3] [10.0, 15.0, 22.0]");
    CHECK(model.fetch("kept", "{x: [[1, 0], [0, 1]]}") == "float32[0] []");
    CHECK(model.fetch("kept", "{x: [[4, 3], [2, 1]]}") == "float32[3] [22.0, 15.0, 10.0]");
    CHECK(model.session().lowerings() == 1);
    CHECK(std::ranges::count(outline_of(model.plan()), "matmul", &StepOutline::op_type) == 1);
  }
}

TEST_CASE("branches may differ in dtype, and a loop that makes no trip may have a wrong body") {
  Loaded model(R"(
inputs: {k: 'int32[]'}
functions:
  more(i): i < k
  halve(i): cast(i, float32) / 2
nodes:
  mixed: cond(k > 0, k, cast(k, float64))
  fraction: cond(k > 0, k, 0.5)
  loop: while(more, halve, [0])
)");
  CHECK(model.fetch("mixed", "k: 1") == "int32[] 1");
  CHECK(model.fetch("mixed", "k: 0") == "float64[] 0.0");
  CHECK(model.fetch("fraction", "k: 0") == "float32[] 0.5");
  CHECK(model.fetch("loop", "k: 0") == "int32[] 0");
  check_says(error_of([&] { model.fetch("loop", "k: 1"); }), "cannot mix the dtypes");
}

TEST_CASE("check finds a mistake in either branch and in a loop's body") {
  const Graph graph = graph_from(R"(
inputs: {flag: 'bool[]', x: 'float32[N, 3]'}
functions:
  cell(state, row): state + row
nodes:
  fine: cond(flag, x, x[0])
  wrong: cond(flag, x, x + ones([2]))
  loop: scan(cell, init=zeros([4]), over=x)
)");
  const std::vector<Error> errors = check_graph(
      graph, {}, [](Program part) { return run_on_host(std::move(part), shared_context())[0]; });
  REQUIRE(errors.size() == 2);
  check_says(errors[0], "node 'wrong': cannot broadcast [N, 3] with [2]");
  check_says(errors[1], "node 'loop': cannot broadcast [4] with [3]");
}

TEST_CASE("misused control flow is explained") {
  const auto refusal = [](const std::string& expression) {
    return error_of([&] {
      Loaded(cat("functions:\n  f(a): a\n  g(a, b): a\nnodes:\n  y: ", json_string(expression)))
          .fetch("y");
    });
  };
  check_says(refusal("cond([true, false], 1, 2)"), "a condition must be one bool, not bool[2]");
  check_says(refusal("cond(true, f, 2)"), "f() takes 1 argument, but would be given 0");
  check_says(refusal("while(true, f, 1)"), "'cond' of while_loop must name a function");
  check_says(refusal("scan(f, init=0, over=range(3))"),
             "needs one for each state and then one for each sequence");
  check_says(refusal("scan(g, over=[range(3), range(4)])"), "sizes 3 and 4 differ");
  check_says(error_of([] {
               graph_from("functions:\n  f(a): cond(a > 0, f, a, args=[a - 1])\nnodes:\n  y: f(3)");
             }),
             "a function may not call itself");
}

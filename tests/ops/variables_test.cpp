#include <doctest/doctest.h>

#include "runtime/placement_log.h"
#include "tests/support/command.h"
#include "tests/support/evaluate.h"
#include "tests/support/files.h"
#include "tools/test/compare.h"

using namespace tsrun;

TEST_CASE("a read sees the assignments that it depends on, and otherwise the value at the start") {
  const std::string text = R"(
variables: {v: 1.0, u: 10.0}
functions:
  bump(variable): assign_add(variable, 1)
  doubled(): v * 2
nodes:
  set: assign(v, 5)
  before: v * 1
  ordered: {expr: v * 1, after: [set]}
  by_data: set + v
  in_call: {expr: doubled(), after: [set]}
  chained: assign_add(v, set)
  through_call: bump(v)
  swap: group(assign(v, u), assign(u, v))
  all: stack([before, ordered, by_data, in_call, chained])
  pair: stack([v, u])
)";
  for (const std::string& device : back_ends) {
    Loaded model(text, device);
    CHECK(model.fetch("all") == "float32[5] [1.0, 5.0, 10.0, 10.0, 10.0]");
    CHECK(model.fetch("through_call") == "float32[] 11.0");
    for (int i = 0; i < 3; ++i) CHECK(model.session().run({}, {{"swap"}}).empty());
    CHECK(model.fetch("pair") == "float32[2] [10.0, 11.0]");
  }
}

TEST_CASE("results that were handed out stay as they were") {
  Loaded model("variables: {n: 0}\nnodes:\n  next: assign_add(n, 1)");
  std::vector<Tensor> seen;
  seen.reserve(9);
  for (int i = 0; i < 9; ++i) seen.push_back(model.session().run({}, {{"next"}})[0].tensor);
  for (int i = 0; i < 9; ++i) CHECK(seen[i].number_at(0) == i + 1);
}

TEST_CASE("a variable keeps a feed or a string after the run that gave it") {
  for (const std::string& device : back_ends) {
    Loaded model(R"(
inputs: {x: 'float32[2]', word: 'string[]'}
variables: {last: 'zeros([2])', name: '"nobody"'}
nodes:
  previous: identity(last)
  remember: {expr: previous, after: ['assign(last, x)']}
  rename: assign(name, word)
)",
                 device);
    CHECK(model.fetch("remember", "{x: [1, 2]}") == "float32[2] [0.0, 0.0]");
    CHECK(model.fetch("remember", "{x: [3, 4]}") == "float32[2] [1.0, 2.0]");
    CHECK(model.fetch("last") == "float32[2] [3.0, 4.0]");
    model.fetch("rename", "{word: Ada}");
    CHECK(model.fetch("name") == R"(string[] "Ada")");
  }
}

TEST_CASE("variables stay on their device between steps") {
  Loaded model(
      "variables: {w: 'ones([64])'}\nnodes:\n  step: minimize(sum(w * w), "
      "optimizer=adam)\noutputs: [step]",
      "opencl");
  const std::string log = placement_log(model.plan());
  check_contains(log, "step/w/m : ");
  CHECK(log.find("transfer") == std::string::npos);
  CHECK(log.find("fetch") == std::string::npos);
}

TEST_CASE("the default outputs change no variable") {
  const Graph graph = graph_from(
      "variables: {v: 0, idle: 0}\nnodes:\n  up: assign_add(v, 1)\n  later: {expr: v, after: up}\n "
      " look: v + 1");
  CHECK(graph.outputs == std::vector<std::string>{"look"});
}

TEST_CASE("bad assignments are refused") {
  const auto refusal = [](const std::string& expression) {
    return error_of([&] {
      Loaded(cat("variables: {v: [1.0, 2], n: 0}\nnodes:\n  c: 1.0\n  a: assign(v, v)\n  y: ",
                 expression))
          .fetch("y");
    });
  };
  check_says(refusal("assign(v, [1, 2, 3])"),
             "cannot assign [3] to the variable 'v', which is [2]");
  check_says(refusal("assign_add(v, ones([2, 2]))"), "cannot assign [2, 2] to the variable 'v'");
  check_says(refusal("assign(v, range(2))"),
             "cannot assign int32 to the variable 'v', which is float32");
  check_says(refusal("assign_sub(n, 0.5)"), "0.5 does not fit int32");
  check_says(refusal("assign(c, 2)"), "'ref' of assign must be a variable");
  check_says(refusal("a + assign_add(v, 1)"),
             "'v' is assigned twice in no definite order, by 'a' and by 'y'");
  check_says(refusal("minimize(c)"), "depends on none of the variables to train");
  check_says(refusal("minimize(sum(v), optimizer=adam, rho=0.5)"),
             "'rho' of minimize is no setting of the optimizer adam");
  check_says(refusal("minimize(sum(v), optimizer=adan)"), "did you mean 'adam'?");
  check_says(error_of([] { graph_from("variables: {a: b, b: a}\nnodes: {y: a}"); }),
             "cycle: a -> b -> a");
}

TEST_CASE("minimize moves only the chosen or trainable variables, and counts its steps") {
  Loaded model(R"(
variables: {a: 1.0, b: 1.0, fixed: {init: 1.0, trainable: false}, steps: 0}
nodes:
  loss: a + b + fixed
  all: minimize(loss, learning_rate=exponential_decay(0.5, steps, 1, 0.5), global_step=steps)
  some: minimize(loss, learning_rate=2, var_list=[b, fixed], clip_norm=0.5 ** 0.5)
  state: stack([a, b, fixed, cast(steps, float32)])
)");
  for (const char* step : {"all", "all", "some"}) model.session().run({}, {{step}});
  CHECK(compare(model.session().run({}, {{"state"}})[0].tensor,
                feeds_from("{want: [0.25, -0.75, 0, 2]}")[0].literal, {0, 1e-6})
            .value_or("") == "");
}

TEST_CASE("three steps of each optimizer end where TensorFlow's do, or for AdamW PyTorch's") {
  const std::vector<std::pair<std::string, std::string>> rows = {
      {"optimizer=gradient_descent", "[0.51199996, -0.12799998]"},
      {"optimizer=momentum", "[0.062000006, 1.7079997]"},
      {"optimizer=momentum, momentum=0.5, use_nesterov=true", "[0.248, 0.20799999]"},
      {"optimizer=adam", "[0.7015873, -1.7006245]"},
      {"optimizer=adam, beta1=0.5, beta2=0.7, epsilon=0.3", "[0.75876456, -1.7124566]"},
      {"optimizer=adamw", "[0.6989112, -1.6949446]"},
      {"optimizer=adamw, beta1=0.5, beta2=0.7, epsilon=0.3, weight_decay=0.5",
       "[0.6167390, -1.4402032]"},
      {"optimizer=adadelta, epsilon=0.1", "[0.6778181, -1.5913167]"},
      {"optimizer=adagrad", "[0.7822992, -1.7758745]"},
      {"optimizer=rmsprop", "[0.57452303, -1.3224202]"},
      {"optimizer=rmsprop, decay=0.6, momentum=0.5, centered=true", "[0.33538055, -1.1404299]"},
  };
  std::string variables = "variables:\n";
  std::string nodes = "nodes:\n";
  std::vector<Fetch> steps;
  std::vector<Fetch> weights;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    variables += cat("  w", i, ": [1.0, -2]\n");
    nodes += cat("  step", i, ": minimize(sum(w", i, " ** 2 * [1, 3]), learning_rate=0.1, ",
                 rows[i].first, ")\n");
    steps.push_back({cat("step", i)});
    weights.push_back({cat("w", i)});
  }
  for (const std::string& device : back_ends) {
    Loaded model(variables + nodes, device);
    for (int i = 0; i < 3; ++i) model.session().run({}, steps);
    for (std::size_t i = 0; const NamedTensor& got : model.session().run({}, weights)) {
      INFO(device, ": ", rows[i].first);
      CHECK(compare(got.tensor, feeds_from("want: " + rows[i++].second)[0].literal, {1e-5, 1e-6})
                .value_or("") == "");
    }
  }
}

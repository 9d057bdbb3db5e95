// The gem's variables, optimizers and checkpoints.

#include <doctest/doctest.h>

#include "tests/support/command.h"
#include "tests/support/files.h"
#include "tests/support/gem.h"

using namespace tsrun;

namespace {

/// The variable `name`, and its initialiser `name/init`.
void add_variable(GemFile& file, const std::string& name, const std::string& value,
                  std::string_view dtype = "float32") {
  const std::string key = ":var_name: " + name;
  file.node("variable_v2", name, {}, key, dtype).constant(name + "/value", value, dtype);
  file.node("assign", name + "/init", {name + "/value"}, key, dtype);
}

void run_node(Loaded& model, const std::string& name, const std::string& feeds = "{}") {
  model.session().run(feeds_from(feeds), {{name}});
}

/// The weight after three steps on w ** 2 from w = 1. The gradient is called g.
double after_three_steps(std::string_view op, const std::vector<std::string>& slots,
                         const std::vector<std::string>& settings,
                         std::string_view attributes = "") {
  GemFile file;
  add_variable(file, "w", "1.0");
  std::vector<std::string> inputs = {"w"};
  std::vector<std::string> initialisers = {"w/init"};
  for (const std::string& start : slots) {
    inputs.push_back(cat("slot", inputs.size()));
    add_variable(file, inputs.back(), start);
    initialisers.push_back(inputs.back() + "/init");
  }
  for (const std::string& setting : settings) {
    inputs.push_back(setting == "g" ? setting : cat("setting", inputs.size()));
    if (setting != "g") file.constant(inputs.back(), setting, "float32");
  }
  file.node("add", "g", {"w", "w"}).node(op, "step", inputs, attributes);
  Loaded model(file.node("flow_group", "init", initialisers).text());
  for (const char* node : {"init", "step", "step", "step"}) run_node(model, node);
  return model.session().run({}, {{"w"}}).at(0).tensor.number_at(0);
}

/// Learns y = w * x, and has lost the shape of w. If it is frozen, w is the constant 2.
std::string line_model(bool is_frozen = false) {
  GemFile file;
  if (is_frozen) {
    file.constant("w", "2.0", "float32");
  } else {
    file.node("variable_v2", "w", {}, ":var_name: w", "float32");
    file.node("glorot_uniform", "start", {}, "", "float32");
    file.node("assign", "init", {"start"}, ":var_name: w", "float32");
  }
  file.node("placeholder", "x", {}, "", "float32").node("placeholder", "y", {}, "", "float32");
  file.node("mul", "guess", {"w", "x"}).node("sub", "error", {"guess", "y"});
  file.node("square", "squares", {"error"}).node("sum", "loss", {"squares"});
  file.node("mul", "gradient_wrt_w/mul", {"error", "x"});
  file.node("shape", "gradient_wrt_w/stray", {"loss"});
  file.node("sum", "gradient_wrt_w/sum", {"gradient_wrt_w/mul"}).constant("rate", "0.5", "float32");
  file.node("apply_gradient_descent", "step", {"w", "rate", "gradient_wrt_w/sum"});
  file.node("placeholder", "ts_filename", {}, ":shape: []", "string");
  file.node("save_ts", "save", {"ts_filename", "w"}).constant("name", "w", "string");
  if (!is_frozen) file.node("restore_ts", "restore", {"ts_filename", "name"});
  return file.text();
}

/// As the gem saves w = 2.
constexpr std::string_view checkpoint =
    "variables:\n  w:\n    shape: []\n    data: eJxjYGBwAAAARABB\n";

}  // namespace

TEST_CASE("tensor_stream: optimizers take TensorFlow's steps") {
  using doctest::Approx;
  CHECK(after_three_steps("apply_momentum", {"0"}, {"0.1", "g", "0.9"}) == Approx(0.062));
  CHECK(after_three_steps("apply_momentum", {"0"}, {"0.1", "g", "0.9"}, ":use_nesterov: true") ==
        Approx(-0.108352));
  CHECK(after_three_steps("apply_adagrad", {"0.1"}, {"0.1", "g"}) == Approx(0.7822992));
  CHECK(after_three_steps("apply_adadelta", {"0", "0"}, {"1", "0.9", "0.01", "g"}) ==
        Approx(0.248976));
  CHECK(after_three_steps("apply_adam", {"0", "0"},
                          {"0.9", "0.999", "0.1", "0.9", "0.999", "1e-8", "g"}) ==
        Approx(0.6119573));
  const std::vector<std::string> settings = {"0.1", "0.9", "0.5", "1e-10", "g"};
  CHECK(after_three_steps("apply_rms_prop", {"1", "0"}, settings) == Approx(0.387154));
  CHECK(after_three_steps("apply_centered_rms_prop", {"0", "1", "0"}, settings) ==
        Approx(0.3683229));
}

TEST_CASE("tensor_stream: only the chosen branch assigns, and one without a value has no dtype") {
  GemFile file;
  add_variable(file, "n", "1", "int32");
  file.node("placeholder", "x", {}, "", "float32").constant("ten", "10.0", "float64");
  file.node("greater", "large", {"x", "ten"}).node("no_op", "nothing", {});
  file.node("assign_add", "count", {"ten"}, ":var_name: n");
  file.node("case", "maybe", {"large", "nothing", "count"});

  Loaded model(file.text());
  run_node(model, "n/init");
  run_node(model, "maybe", "x: 0");
  CHECK(model.fetch("n") == "int32[] 1");
  CHECK(model.fetch("maybe", "x: 99") == "int32[] 11");
}

TEST_CASE("tensor_stream: a checkpoint supplies a variable whose shape is lost") {
  const TempDir dir;
  const std::string model = dir.write("model.yaml", line_model());
  const std::string saved = dir.write("w.ckpt", checkpoint);
  CHECK(tsrun_with({"check", model}).code == 0);
  check_contains(tsrun_with({model, "-f", "init"}).err, "load a checkpoint with --restore");
  check_contains(tsrun_with({model, "--restore", saved, "-f", "w"}).out, "2.0");
  check_contains(
      tsrun_with({model, "--run", "restore", "-i", "ts_filename=" + saved, "-f", "w"}).out, "2.0");
}

TEST_CASE("tensor_stream: save_ts writes only to a path on the command line") {
  const TempDir dir;
  const std::string model = dir.write("model.yaml", line_model());
  const std::string saved = dir.write("w.ckpt", checkpoint);
  const std::string copy = dir.path("copy.ckpt");
  const std::string feeds =
      dir.write("feeds.json", cat(R"({"ts_filename": )", json_string(copy), "}"));
  CHECK(tsrun_with({model, "--restore", saved, "-f", "save", "--feeds", feeds}).code == 2);
  CHECK_FALSE(std::filesystem::exists(copy));
  CHECK(tsrun_with({model, "--restore", saved, "-f", "save", "-i", "ts_filename=" + copy}).code ==
        0);
  check_contains(tsrun_with({model, "--restore", copy, "-f", "w"}).out, "2.0");
}

TEST_CASE("tensor_stream: a saver's folder trains") {
  const TempDir dir;
  dir.write("model.yaml", line_model());
  dir.write("model-.ckpt", checkpoint);
  const std::string trained = dir.path("trained.safetensors");
  const Outcome outcome = tsrun_with({"train", dir.path(), "--step", "step", "--data",
                                      "x=@" + dir.write("x.json", "[1, 1]"), "--data",
                                      "y=@" + dir.write("y.json", "[6, 6]"), "--batch-size", "1",
                                      "-f", "loss", "--save", trained});
  check_contains(outcome.out + outcome.err, "loss 10");
  check_contains(tsrun_with({dir.path(), "--restore", trained, "-f", "w"}).out, "5.0");
}

TEST_CASE("tensor_stream: a frozen model is sound, but cannot be trained") {
  const TempDir dir;
  const std::string model = dir.write("model.yaml", line_model(true));
  CHECK(tsrun_with({"check", model}).code == 0);
  CHECK(graph_from(line_model(true)).outputs == std::vector<std::string>{"loss"});
  const Outcome outcome = tsrun_with({model, "-f", "step", "-i", "x=1", "-i", "y=1"});
  CHECK(outcome.code == 2);
  check_contains(outcome.err, "a frozen model cannot be trained");
}

TEST_CASE("tensor_stream: in the older layout an assignment has an edge to its variable") {
  GemFile file;
  file.node("variable_v2", "w", {}, "data_type: float32, container: {name: w}");
  file.constant("three", "3", "int32").node("assign", "init", {"w", "three"});
  Loaded model(file.text());
  run_node(model, "init");
  CHECK(model.fetch("w") == "float32[] 3.0");
}

#include <doctest/doctest.h>

#include <filesystem>

#include "io/tensors/tensor_files.h"
#include "tests/support/command.h"
#include "tests/support/files.h"
#include "tests/support/tensors.h"

using namespace tsrun;

namespace {

namespace fs = std::filesystem;

const std::string trainable = R"(
inputs:
  x: float32[N, 100]
  labels: float32[N]
variables:
  w: normal([100])
  unused: zeros([3])
nodes:
  y: x @ w
  loss: mean(square(y - labels))
  step: minimize(loss, learning_rate=0.01)
outputs: [y]
tests:
  - feeds: {x: {file: x.npy}}
    assert: size(y) == 2
)";

/// Its output, if it succeeds.
std::string must_run(const std::vector<std::string>& arguments) {
  const Outcome outcome = tsrun_with(arguments);
  REQUIRE_MESSAGE(outcome.code == 0, outcome.err);
  return outcome.out;
}

void check_refused(const std::vector<std::string>& arguments, std::string_view piece,
                   int code = 2) {
  const Outcome outcome = tsrun_with(arguments);
  CHECK(outcome.code == code);
  check_contains(outcome.err, piece);
}

/// A model with a checkpoint after one step.
struct Trained {
  TempDir folder;
  std::string model = folder.write("model.yaml", trainable);
  std::string x = folder.path("x.npy");
  std::string checkpoint = folder.path("trained.safetensors");

  Trained() {
    must_run({"eval", "cast(reshape(range(200), [2, 100]) % 3, float32)", "-o", x});
    must_run(
        {model, "-i", "x=@" + x, "-i", "labels=[1, 2]", "--run", "step", "--save", checkpoint});
  }

  std::string y_of(const std::string& path, std::vector<std::string> options = {}) const {
    options.insert(options.end(), {path, "-d", "cpu", "-i", "x=@" + x, "--format", "json"});
    return must_run(options);
  }
  std::string trained_y() const { return y_of(model, {"--restore", checkpoint}); }

  std::string convert(std::string_view name, std::vector<std::string> options = {}) const {
    options.insert(options.begin(), {"convert", model, folder.path(name)});
    must_run(options);
    return folder.path(name);
  }

  std::ptrdiff_t file_count() const {
    return std::distance(fs::directory_iterator(folder.path()), {});
  }
};

}  // namespace

TEST_CASE_FIXTURE(Trained, "freezing keeps only what the fetches need") {
  const std::string frozen = convert("frozen.yaml", {"--freeze", "--restore", checkpoint});
  CHECK(folder.read("frozen.yaml") == R"(tsrun: 1
inputs:
  x: float32[N, 100]
constants:
  w: {dtype: float32, shape: [100], file: frozen.yaml.safetensors, key: w}
nodes:
  y: x @ w
outputs: [y]
)");
  CHECK(y_of(frozen) == trained_y());
  CHECK(y_of(frozen) != y_of(model));
}

TEST_CASE_FIXTURE(Trained, "exports are frozen too") {
  for (const char* name : {"model.onnx", "model.pbtxt"})
    CHECK(y_of(convert(name, {"--restore", checkpoint})) == trained_y());
  check_contains(tsrun_with({"convert", model, folder.path("new.onnx")}).err, "initial values");
}

TEST_CASE_FIXTURE(Trained, "a checkpoint needs only the variables that are frozen") {
  const std::string part = folder.path("part.safetensors");
  must_run({"convert", checkpoint, part, "-f", "w"});
  CHECK(y_of(convert("frozen.json", {"--freeze", "--restore", part})) == trained_y());
  check_refused({"convert", model, "-", "--restore", part}, "'unused' is not in");
}

TEST_CASE_FIXTURE(Trained, "without --freeze, restored values become the initial ones") {
  const std::string resumed = convert("resumed.yaml", {"--restore", checkpoint});
  CHECK(y_of(resumed) == trained_y());
  CHECK(y_of(resumed, {"-i", "labels=[1, 2]", "--run", "step"}) != trained_y());
}

TEST_CASE_FIXTURE(Trained, "a step cannot be frozen") {
  check_refused({"convert", model, "-", "--freeze", "-f", "step"}, "'step' changes a variable");
}

TEST_CASE_FIXTURE(Trained, "cases find their files from the model's new place") {
  fs::create_directory(folder.path("inner"));
  CHECK(must_run({"test", convert("inner/moved.yaml"), "--allow", folder.path()}) ==
        "1 passed, 0 failed\n");
  check_contains(folder.read("inner/moved.yaml"), "../x.npy");
}

TEST_CASE_FIXTURE(Trained, "a failed conversion leaves the old files whole") {
  const std::string out = convert("out.yaml", {"--freeze"});
  const std::string weights = folder.read("out.yaml.safetensors");
  const std::ptrdiff_t files = file_count();
  const std::vector<std::string> again = {"convert",  model,       out,
                                          "--freeze", "--restore", checkpoint};

  fs::remove(out);
  fs::create_directory(out);
  check_refused(again, "it is a folder", 3);
  CHECK(folder.read("out.yaml.safetensors") == weights);

  fs::remove(out);
  folder.write("out.yaml", "old");
  fs::remove(out + ".safetensors");
  fs::create_directory(out + ".safetensors");
  check_refused(again, "out.yaml.safetensors", 3);
  CHECK(folder.read("out.yaml") == "old");
  CHECK(file_count() == files);

  const std::string exported = folder.write("old.onnx", "old");
  check_refused({"convert", model, exported, "-f", "step"}, "'step'");
  CHECK(folder.read("old.onnx") == "old");
}

TEST_CASE_FIXTURE(Trained, "converting onto the input loses nothing") {
  const std::string out = convert("out.yaml", {"--restore", checkpoint});
  must_run({"convert", out, out});
  CHECK(y_of(out) == trained_y());
  check_refused({"convert", out, out, "--freeze"}, "may not replace it");
  check_refused({"convert", out, out + ".safetensors"}, "this is a model");

  const std::string saved = folder.read("trained.safetensors");
  must_run({"convert", checkpoint, checkpoint});
  check_refused({"convert", checkpoint, checkpoint, "-f", "w"}, "may not replace it");
  CHECK(folder.read("trained.safetensors") == saved);
}

TEST_CASE_FIXTURE(Trained, "weights that are being read are not replaced") {
  const std::string out = convert("out.yaml", {"--restore", checkpoint});
  const std::string copy = folder.write("copy.yaml", folder.read("out.yaml"));
  must_run({"convert", copy, out, "--run", "step", "-i", "x=@" + x, "-i", "labels=[1, 2]"});
  CHECK(y_of(copy) == trained_y());
  CHECK(y_of(out) != trained_y());

  const std::string saved = folder.read("trained.safetensors");
  const std::string named_alike = folder.write("new.yaml.safetensors", saved);
  CHECK(y_of(convert("new.yaml", {"--freeze", "--restore", named_alike})) == trained_y());
  CHECK(folder.read("new.yaml.safetensors") == saved);
}

TEST_CASE("an unset variable is frozen after its initialiser") {
  const TempDir folder;
  const std::string model = folder.write("model.yaml", R"(
variables: {v: {unset: true, type: float32}}
nodes: {init: 'assign(v, 1.5)', y: v * 2, ready: is_variable_initialized(v)}
)");
  check_refused({"convert", model, "-", "--freeze"}, "'v' has no value to freeze");
  must_run({"convert", model, folder.path("frozen.yaml"), "--freeze", "--run", "init"});
  check_contains(folder.read("frozen.yaml"), "v: {dtype: float32, data: 1.5}");
  check_contains(folder.read("frozen.yaml"), "ready: true");
}

TEST_CASE("batch_norm takes frozen statistics") {
  const TempDir folder;
  const std::string model = folder.write("model.yaml", R"(
inputs:
  x: float32[N, 2]
  training: {type: 'bool[]', default: false}
variables: {m: [1.0, 2.0], v: [3.0, 15.0]}
nodes:
  y: batch_norm(x, m, v, training=training, epsilon=1)
outputs: [y]
)");
  for (const char* name : {"frozen.yaml", "frozen.onnx"}) {
    must_run({"convert", model, folder.path(name), "--freeze"});
    check_contains(must_run({folder.path(name), "-i", "x=[[3, 10]]"}), "[[1.0, 2.0]]");
  }
}

TEST_CASE("an input without a rank is exported with the shape of its feed") {
  const TempDir folder;
  const std::string model = folder.write("model.yaml", "{inputs: {x: float32}, nodes: {y: x * 2}}");
  const std::string out = folder.path("model.onnx");
  check_refused({"convert", model, out}, "cannot export 'x'");
  check_contains(tsrun_with({"convert", model, out, "-i", "x=[0, 0]"}).err, "shapes that were fed");
  check_contains(must_run({out, "-i", "x=[1, 2]"}), "[2.0, 4.0]");
}

TEST_CASE("an export warns of the assertions and the inputs that it drops") {
  const TempDir folder;
  const std::string model = folder.write("model.yaml", R"(
inputs:
  x: float32[N]
  rate: {type: "float32[]", default: 0}
nodes:
  checked: check_numerics(x)
  y: cond(rate > 0, checked * uniform([]), checked)
)");
  const std::string warnings = tsrun_with({"convert", model, folder.path("model.onnx")}).err;
  check_contains(warnings, "warning: the result drops the assertion in 'checked'");
  check_contains(warnings, "warning: the result has no input 'rate', and takes its default");
}

TEST_CASE("an import is written out, and so no longer needed") {
  const TempDir folder;
  const std::string net = folder.path("net.onnx");
  must_run({"convert", example_model("mlp.yaml"), net, "-f", "logits"});
  const std::string model = folder.write("model.yaml", R"(
imports: {net: net.onnx}
constants: {x: [[1.0, 2, 3, 4]]}
nodes: {slope: 'gradient(sum(net(x)), x)'}
)");
  const std::string want = must_run({model});
  must_run({"convert", model, folder.path("whole.yaml")});
  fs::remove(net);
  CHECK(must_run({folder.path("whole.yaml")}) == want);
}

TEST_CASE("tensors pass through each format") {
  const TempDir folder;
  std::string path = folder.write("a.yaml", "{dtype: int16, data: [[1, -2], [3, 4]]}");
  for (const char* name : {"b.npy", "c.json", "d.safetensors", "e.npz", "f.json", "g.npy"}) {
    must_run({"convert", path, folder.path(name)});
    path = folder.path(name);
    CHECK(summary(read_tensor(path).tensor) == "int16[2, 2] [[1, -2], [3, 4]]");
  }
  const std::string two = folder.write("two.json", R"({"a": [1], "b": [2.5]})");
  check_refused({"convert", two, path}, "holds exactly one");
  check_refused({"convert", two, path, "-f", "c"}, "no tensor 'c'");
  must_run({"convert", two, path, "-f", "b"});
  CHECK(summary(read_tensor(path).tensor) == "float32[1] [2.5]");
}

TEST_CASE("convert explains its usage") {
  const TempDir folder;
  check_refused({"convert", example_model("mlp.yaml")}, "two files");
  check_refused({"convert", example_model("mlp.yaml"), folder.path("a.txt")}, ".onnx or .pbtxt");
  check_refused({"convert", example_model("patterns.npy"), folder.path("a.onnx")}, "tensors go to");
  const std::string gem = folder.write(
      "gem.ckpt",
      "---\nvariables:\n  w:\n    shape: [2]\n    data: eJxjYDhgz8Cg4AAABkMBYA==\nglobal_step: \n");
  check_refused({"convert", gem, folder.path("a.npz")}, "states no dtypes");
  check_refused(
      {"convert", example_model("fashion_mlp.yaml"), folder.path("no/a.yaml"), "--freeze"},
      "no/a.yaml.safetensors': there is no folder", 3);
  check_refused({"convert", example_model("mlp.yaml"), "-", "-f", "prob"}, "'probs'");
}

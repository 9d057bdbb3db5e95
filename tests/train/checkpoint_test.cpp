#include "io/checkpoints/checkpoint.h"

#include <doctest/doctest.h>

#include <filesystem>

#include "tests/support/command.h"
#include "tests/support/files.h"

using namespace tsrun;

namespace {

const std::string counter_model = R"(
inputs: {path: 'string[]'}
variables: {w: [1.0, 2], n: 0}
nodes:
  step: minimize(sum(w), optimizer=momentum, learning_rate=1, momentum=0.5, global_step=n)
  save: save_variables(path, [w, n])
  load: restore_variables(path, [w])
  noise: uniform([])
outputs: [w]
)";

}  // namespace

TEST_CASE("a checkpoint holds variables, slots, the step and the seed") {
  const TempDir folder;
  const std::string model = folder.write("model.yaml", counter_model);
  const std::string first = folder.path("first.ckpt");
  const std::string second = folder.path("second.npz");
  CHECK(tsrun_with({model, "--run", "step", "--seed", "9", "--save", first}).out ==
        "w: float32[2] = [0.0, 1.0]\n");
  CHECK(folder.read("first.ckpt").starts_with("---\nvariables:\n"));
  // A run that needs no slot passes them on.
  CHECK(tsrun_with({model, "--restore", first, "--save", second, "-f", "n"}).out ==
        "n: int32[] = 1\n");
  CHECK(tsrun_with({model, "--restore", second, "--run", "step"}).out ==
        "w: float32[2] = [-1.5, -0.5]\n");
  CHECK(tsrun_with({model, "--restore", first, "-f", "noise"}).out ==
        tsrun_with({model, "--seed", "9", "--run", "n", "--run", "n", "-f", "noise"}).out);
}

TEST_CASE("a checkpoint in tensor_stream's format keeps every dtype") {
  const TempDir folder;
  std::vector<NamedTensor> variables;
  for (const DType dtype :
       {DType::Int8, DType::UInt16, DType::Int64, DType::Float16, DType::BFloat16})
    variables.push_back({cat(dtype), convert(Tensor::scalar(100), dtype)});
  write_checkpoint(folder.path("a.ckpt"), variables, {{"step", 7}});
  const Checkpoint checkpoint = read_checkpoint(folder.path("a.ckpt"));
  CHECK(checkpoint.counters == Checkpoint::Counters{{"step", 7}});
  for (const auto& [name, tensor] : variables) {
    CHECK(checkpoint.entries.at(name).dtype == tensor.dtype());
    CHECK(identical(checkpoint.entries.at(name).load(tensor.dtype()), tensor));
  }
}

TEST_CASE("a checkpoint written by the first release still restores") {
  const std::string stored = TSRUN_SOURCE_DIR "/tests/train/release_1.safetensors";
  const TempDir folder;
  CHECK(
      tsrun_with({folder.write("model.yaml", counter_model), "--restore", stored, "--run", "step"})
          .out == "w: float32[2] = [-1.5, -0.5]\n");
  CHECK(read_checkpoint(stored).counters ==
        Checkpoint::Counters{
            {"epoch", 1}, {"row", 0}, {"rows", 1}, {"seed", 0}, {"step", 1}, {"steps", 1}});
}

TEST_CASE("a mismatched checkpoint is refused, unless the run does not need that entry") {
  const TempDir folder;
  const std::string model = folder.write("model.yaml", counter_model);
  const std::string wrong = folder.write("wrong.json", R"({"w": [1, 2, 3], "n": 4, "junk": 0})");
  const Outcome refused = tsrun_with({model, "--restore", wrong});
  CHECK(refused.code == 2);
  check_contains(refused.err,
                 "the variable 'w' has the shape [2] in the model, but [3] in " + wrong);
  CHECK(tsrun_with({model, "--restore", wrong, "-f", "n"}).out == "n: int32[] = 4\n");
  check_contains(
      tsrun_with({model, "--restore", folder.write("other.json", R"({"v": 1, "n": 0.5})")}).err,
      "the variable 'w' is not in");
  check_contains(tsrun_with({model, "--restore", folder.path("other.json"), "-f", "n"}).err,
                 "the variable 'n' cannot be restored");
}

TEST_CASE("a case restores a checkpoint beside its file, and the next case starts afresh") {
  const TempDir folder;
  folder.write("weights.json", R"({"w": [7, 8]})");
  const Outcome outcome = tsrun_with({"test", folder.write("model.yaml", counter_model + R"(tests:
  - {restore: weights.json, expect: {w: [7, 8]}}
  - {run: [step], expect: {w: [0, 1]}}
  - {expect: {w: [1, 2]}})")});
  CHECK(outcome.out == "3 passed, 0 failed\n");
}

TEST_CASE("a model writes only to a path on the command line") {
  const TempDir folder;
  const std::string file = folder.path("saved.ckpt");
  const std::string model = folder.write(
      "model.yaml", cat(counter_model, "tests: [{feeds: {path: ", file, "}, run: [save]}]"));
  check_contains(
      tsrun_with({model, "--feeds", folder.write("feeds.yaml", "path: " + file), "--run", "save"})
          .err,
      "may write only to a path on the command line");
  CHECK(tsrun_with({"test", model}).code == 1);
  CHECK_FALSE(std::filesystem::exists(file));
  CHECK(tsrun_with({model, "-i", "path=" + file, "--run", "step", "--run", "save", "--run", "step",
                    "--run", "load"})
            .out == "w: float32[2] = [0.0, 1.0]\n");
}

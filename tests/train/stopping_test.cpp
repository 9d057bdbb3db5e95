#include <doctest/doctest.h>

#include "io/checkpoints/checkpoint.h"
#include "tests/support/command.h"
#include "tests/support/files.h"

using namespace tsrun;

namespace {

/// An epoch has two steps. The held-out loss after each is read from a list: after whole epochs it
/// is 9, 5, 4.875, 6, 4.75, 7, 8, 9, 1 and 1.
struct ScriptedTraining {
  Outcome train(std::vector<std::string> more) const {
    more.insert(more.begin(), {"train", model, "--data=x=[0, 0]", "--batch-size=1"});
    more.emplace_back("--eval-data=x=[0]");
    return tsrun_with(std::move(more));
  }
  std::int64_t epoch_of(const std::string& path) const {
    return read_checkpoint(path).counters.at("epoch");
  }

  TempDir folder;
  std::string model = folder.write("model.yaml", R"(
inputs: {x: 'float32[N]'}
constants:
  script: [9, 9, 9, 9, 5, 9, 4.875, 2, 6, 9, 4.75, 9, 7, 9, 8, 9, 9, 9, 1, 9, 1]
variables: {w: 0.0, count: 0}
nodes:
  loss: script[count] + 0 * w + sum(x)
  gain: 10 - loss
  step: minimize(loss, global_step=count)
outputs: [gain]
)");
  std::string last = folder.path("last.safetensors");
  std::string best = folder.path("best.safetensors");
};

}  // namespace

TEST_CASE("training stops when its patience is over, and keeps the best checkpoint") {
  const ScriptedTraining job;
  const Outcome outcome =
      job.train({"--epochs=10", "--patience=2", "--save", job.last, "--save-best", job.best});
  CHECK(outcome.code == 0);
  check_contains(outcome.err, "after epoch 7, since eval_loss has not improved in 2 epochs");
  check_contains(outcome.err, "the best eval_loss is 4.75, in epoch 5");
  CHECK(job.epoch_of(job.last) == 7);
  CHECK(tsrun_with({job.model, "--restore", job.best, "-f", "count"}).out ==
        "count: int32[] = 10\n");

  // Small gains do not renew the patience, but are still the best.
  CHECK(job.train({"--epochs=10", "--patience=3", "--min-delta=0.5", "--save", job.last,
                   "--save-best", job.best})
            .code == 0);
  CHECK(job.epoch_of(job.last) == 5);
  CHECK(job.epoch_of(job.best) == 5);

  check_contains(
      job.train({"--epochs=10", "--patience=1", "--monitor=eval_gain", "--monitor-mode=max"}).err,
      "the best eval_gain is 5.125, in epoch 3");
}

TEST_CASE("early stopping ends with the same files wherever the run was cut") {
  const ScriptedTraining job;
  const auto train = [&](const std::string& name, std::vector<std::string> more) {
    more.insert(more.end(), {"--epochs=10", "--patience=2", "--save", job.folder.path(name),
                             "--save-best", job.folder.path(name + "_best")});
    REQUIRE(job.train(more).code == 0);
  };
  train("whole", {});
  for (const int steps : {1, 4, 8, 11, 12, 13, 14}) {
    INFO(steps);
    train("cut", {cat("--max-steps=", steps), "--save-every=2"});
    train("cut", {"--restore", job.folder.path("cut")});
    CHECK(job.folder.read("cut") == job.folder.read("whole"));
    CHECK(job.folder.read("cut_best") == job.folder.read("whole_best"));
  }
}

TEST_CASE("an epoch that is cut short may be the best, but does not change where training stops") {
  const ScriptedTraining job;
  CHECK(job.train({"--max-steps=7", "--patience=2", "--save", job.last, "--save-best", job.best})
            .code == 0);
  const Outcome resumed =
      job.train({"--epochs=10", "--patience=2", "--restore", job.last, "--save-best", job.best});
  check_contains(resumed.err, "stopped early after epoch 7");
  CHECK(read_checkpoint(job.best).counters.at("steps") == 7);
}

TEST_CASE("more patience takes a stopped training further, and a lost best is saved anew") {
  const ScriptedTraining job;
  CHECK(job.train({"--epochs=10", "--patience=2", "--save", job.last}).code == 0);
  CHECK(job.train({"--epochs=10", "--patience=2", "--restore", job.last}).out == "");
  CHECK(job.train({"--epochs=8", "--patience=5", "--restore", job.last, "--save-best", job.best})
            .code == 0);
  CHECK(job.epoch_of(job.best) == 8);
}

TEST_CASE("what early stopping cannot tell is asked before any training") {
  const ScriptedTraining job;
  const auto refusal = [&](const std::vector<std::string>& more) {
    const Outcome outcome = job.train(more);
    CHECK(outcome.code == 2);
    CHECK(outcome.out == "");
    return outcome.err;
  };
  check_contains(refusal({"--monitor=eval_gian"}), "did you mean 'eval_gain'?");
  check_contains(refusal({"--monitor=eval_gain"}), "add --monitor-mode max or");
  check_contains(refusal({"--patience=2"}), "add --epochs or --max-steps");
  check_contains(refusal({"--min-delta=1"}), "--min-delta needs --patience");
  check_contains(refusal({"--patience=2", "--epochs=3", "--min-delta=-1"}), "from 0 on");
  check_contains(refusal({"--save", job.best, "--save-best", job.best}), "name the same file");
  check_contains(refusal({"--save-best", job.folder.path("best.onnx")}), "an archive of tensors");
  check_contains(tsrun_with({"train", job.model, "--data=x=[0]", "--monitor=eval_loss"}).err,
                 "held-out metrics need --eval-data");
}

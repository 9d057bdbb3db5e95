#include <doctest/doctest.h>

#include <cmath>
#include <filesystem>

#include "io/checkpoints/checkpoint.h"
#include "io/document/document.h"
#include "tests/support/command.h"
#include "tests/support/files.h"

using namespace tsrun;

namespace {

using Arguments = std::vector<std::string>;

/// A model with dropout and Adam, and ten rows of data for it.
struct Workshop {
  Arguments command(const Arguments& more) const {
    Arguments all = {"train",  model,         "--data",       "x=@" + table + ":a..b",
                     "--data", "y=@" + table, "--batch-size", "4",
                     "-i",     "rate=0.25"};
    all.insert(all.end(), more.begin(), more.end());
    return all;
  }
  Outcome train(const Arguments& more) const { return tsrun_with(command(more)); }

  TempDir folder;
  std::string model = folder.write("model.yaml", R"(
inputs: {x: 'float32[N, 2]', y: 'float32[N]', rate: 'float32[]'}
variables: {w: 'normal([2], stddev=0.1)'}
nodes:
  error: dropout(x, rate=rate) @ w - y
  size: mean(y)
  step: minimize(mean(error ** 2), optimizer=adam, learning_rate=0.1)
)");
  std::string table = folder.write(
      "data.csv", "a,b,y\n1,0,1\n0,1,2\n1,1,3\n2,0,2\n0,2,4\n2,1,4\n1,2,5\n2,2,6\n3,0,3\n0,3,6\n");
};

std::vector<Doc> lines_of(const std::string& text) {
  std::vector<Doc> lines;
  for (const std::string& line : split(text, '\n')) {
    if (!line.empty()) lines.push_back(parse_document(make_source("line.json", line)));
  }
  return lines;
}

double number_in(const Doc& line, std::string_view key) {
  REQUIRE(line.find(key) != nullptr);
  return line.find(key)->as_number(key);
}

}  // namespace

TEST_CASE(
    "training reports means over all rows, and evaluates the held-out ones with their own feeds") {
  const Workshop shop;
  const Outcome outcome =
      shop.train({"--epochs", "60", "--eval-data", "x=[[1, 1], [3, 3]]", "--eval-data", "y=[3, 9]",
                  "--eval-feed", "rate=0", "--metrics", shop.folder.path("metrics.jsonl")});
  REQUIRE(outcome.err == "");
  check_contains(outcome.out, "epoch 60/60  loss ");
  const std::vector<Doc> lines = lines_of(shop.folder.read("metrics.jsonl"));
  REQUIRE(lines.size() == 60);
  CHECK(number_in(lines.back(), "step") == 180);
  CHECK(number_in(lines.back(), "size") == doctest::Approx(3.6));
  CHECK(number_in(lines.back(), "eval_size") == 6);
  CHECK(number_in(lines.back(), "eval_loss") < number_in(lines.front(), "eval_loss") / 5);
}

TEST_CASE("a resumed run ends with the bits of an unbroken one, wherever it stopped") {
  const Workshop shop;
  const std::string whole = shop.folder.path("whole.safetensors");
  const std::string parts = shop.folder.path("parts.safetensors");
  const std::string metrics = shop.folder.path("metrics.jsonl");
  for (const char* device : {"cpu", "opencl"}) {
    CHECK(shop.train({"--epochs", "4", "--seed", "5", "--save", whole, "-d", device, "--eval-data",
                      "x=[[1, 1]]", "--eval-data", "y=[3]"})
              .code == 0);
    CHECK(shop.train({"--epochs", "1", "--seed", "5", "--save", parts, "-d", device, "--metrics",
                      metrics})
              .code == 0);
    CHECK(shop.train({"--max-steps", "7", "--restore", parts, "--save", parts, "-d", device,
                      "--metrics", metrics})
              .code == 0);
    CHECK(shop.folder.read("parts.safetensors") != shop.folder.read("whole.safetensors"));
    CHECK(shop.train({"--epochs", "4", "--restore", parts, "--save", parts, "-d", device,
                      "--metrics", metrics})
              .code == 0);
    CHECK(shop.folder.read("parts.safetensors") == shop.folder.read("whole.safetensors"));
    CHECK(lines_of(shop.folder.read("metrics.jsonl")).size() == 4);
  }
  check_contains(shop.train({"--epochs", "4", "--restore", parts}).err,
                 "has had 4 epochs and 12 steps already");
}

TEST_CASE("an epoch that was cut and resumed reports the means of all its rows") {
  const Workshop shop;
  const std::string saved = shop.folder.path("saved.safetensors");
  const Doc whole = lines_of(shop.train({"--format=json"}).out).at(0);
  CHECK(shop.train({"--max-steps=1", "--save", saved}).code == 0);
  const Doc resumed = lines_of(shop.train({"--format=json", "--restore", saved}).out).at(0);
  CHECK(number_in(resumed, "loss") == number_in(whole, "loss"));
  CHECK(number_in(resumed, "size") == doctest::Approx(3.6));
}

TEST_CASE("Ctrl-C saves, and the run goes on from there") {
  const Workshop shop;
  const std::string saved = shop.folder.path("saved.safetensors");
  // The first line of output shows that training has begun.
  const Outcome stopped =
      shell(cat("mkfifo ", shop.folder.path("out"), "; tsrun ",
                join(shop.command({"--epochs", "1000000000", "--save", saved}), " "), " >",
                shop.folder.path("out"), " &\n{ read -r line; kill -INT $!; cat >/dev/null; } <",
                shop.folder.path("out"), "; wait $!"));
  CHECK(stopped.code == 130);
  check_contains(stopped.err, "to go on, add --restore " + saved);
  const std::string epochs = cat(read_checkpoint(saved).counters.at("epoch") + 2);
  CHECK(shop.train({"--epochs", epochs, "--restore", saved, "--save", saved}).code == 0);
  CHECK(shop.train({"--epochs", epochs, "--save", shop.folder.path("whole.safetensors")}).code ==
        0);
  CHECK(shop.folder.read("saved.safetensors") == shop.folder.read("whole.safetensors"));
}

TEST_CASE("a loss that is no longer finite stops training, and leaves the checkpoint sound") {
  const TempDir folder;
  const std::string model = folder.write(
      "model.yaml",
      "variables: {w: 1.0}\nnodes:\n  cost: w * w\n  step: minimize(cost, learning_rate=1e6)");
  const Outcome outcome =
      tsrun_with({"train", model, "--epochs", "99", "--save", folder.path("w.safetensors")});
  CHECK(outcome.code == 3);
  check_contains(outcome.err, "the loss 'cost' is not finite (inf) at step 5");
  CHECK(std::isfinite(read_checkpoint(folder.path("w.safetensors"))
                          .entries.at("w")
                          .load(DType::Float32)
                          .number_at(0)));
}

TEST_CASE("a model with a fixed batch size gets full batches only") {
  const TempDir folder;
  const std::string model = folder.write(
      "model.yaml",
      "inputs: {x: 'int32[2]'}\nvariables: {total: 0}\nnodes:\n  add: assign_add(total, sum(x))");
  const Outcome outcome = tsrun_with(
      {"train", model, "--data", "x=[1, 2, 4, 8, 16]", "--no-shuffle", "--save", folder.path("c")});
  check_contains(outcome.err, "each epoch leaves 1 out");
  CHECK(tsrun_with({model, "--restore", folder.path("c"), "-f", "total"}).out ==
        "total: int32[] = 15\n");
}

TEST_CASE("mistakes are reported before any training") {
  const Workshop shop;
  const auto refusal = [&](const Arguments& more) {
    const Outcome outcome = shop.train(more);
    CHECK(outcome.code != 0);
    CHECK(outcome.out == "");
    return outcome.err;
  };
  check_contains(refusal({"--data", "size=[1, 2]"}),
                 "the data for 'size' have 2 rows, but those for 'x' have 10");
  check_contains(refusal({"--eval-data", "x=[[1, 1]]"}), "input 'y' has no feed");
  check_contains(refusal({"-i", "y=[1]"}), "'y' has both --data and --feed");
  check_contains(refusal({"--step", "size"}), "the step 'size' changes no variable");
  check_contains(refusal({"-f", "sise"}), "did you mean 'size'?");
  check_contains(refusal({"--save", shop.folder.path("absent/w.safetensors")}),
                 "there is no folder");
  check_contains(tsrun_with({"train", example_model("mlp.yaml")}).err,
                 "no node of the model changes a variable");
}

TEST_CASE("the progress bar appears only on a terminal, and is cleared") {
  const Workshop shop;
  std::string err;
  const cli::Console terminal{.out = [](std::string_view /*text*/) {},
                              .err = [&](std::string_view text) { err += text; },
                              .err_columns = 70};
  CHECK(cli::run_command_line(shop.command({"--epochs", "2"}), terminal) == 0);
  check_contains(err, "\repoch 1/2 [");
  check_contains(err, " steps/s ");
  CHECK(err.ends_with("\r\x1b[K"));
}

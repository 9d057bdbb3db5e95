#include "tests/support/work_folder.h"

using namespace tsrun;

namespace {

/// A model that reads other files, and data for it.
class Project : public WorkFolder {
 public:
  Project() {
    write("d.csv", "x\n1\n2\n");
    write("rows.jsonl", "{\"x\": 1}\n");
    write("w.json", "[2.0]");
    write("inner.json", R"({"inputs": {"x": "float32[N]"}, "nodes": {"y": "x + 1"}})");
    write("m.json", R"json({
      "inputs": {"x": "float32[N]"}, "imports": {"inner": "inner.json"},
      "constants": {"w": {"file": "w.json"}}, "variables": {"v": 0.5}, "outputs": ["y"],
      "nodes": {"y": "inner(x) * w * v", "step": "minimize(sum(y))"}})json");
  }

  void check_spares(const std::string& file, const std::string& arguments) const {
    const std::string before = read(file);
    fails(arguments, 2, "is also an input");
    CHECK_MESSAGE(read(file) == before, arguments);
  }
};

}  // namespace

TEST_CASE("no option replaces a file that the command reads, directly or through its model") {
  const Project project;
  for (const std::string file : {"m.json", "inner.json", "w.json"}) {
    for (const char* command :
         {"m.json -i 'x=[1]' -o ", "m.json -i 'x=[1]' --save ", "m.json -i 'x=[1]' --dump ",
          "m.json -i 'x=[1]' --profile-out ", "train m.json --data x=@d.csv --save ",
          "bench m.json -i 'x=[1]' -o ", "batch m.json d.csv --dump "})
      project.check_spares(file, command + file);
  }
  project.check_spares("d.csv", "eval 'sum(x)' -i x=@d.csv -o d.csv");
  project.check_spares("d.csv", "batch m.json -o d.csv < d.csv");
  project.check_spares("rows.jsonl", "batch m.json rows.jsonl -o ./rows.jsonl");
  project.check_spares("inner.json", "convert m.json inner.json");
  project.check_spares("w.json", "convert m.json w.json");
}

TEST_CASE("an input is known under any name") {
  const Project project;
  REQUIRE(project
              .sh("ln -s d.csv soft.csv && ln d.csv hard.csv && ln -s d.csv log.jsonl && "
                  "ln -s m.json m.dot && cp rows.jsonl out.jsonl.partial")
              .code == 0);
  project.check_spares("d.csv", "eval x -i x=@d.csv -o soft.csv");
  project.check_spares("d.csv", "eval x -i x=@soft.csv -o hard.csv");
  project.check_spares("d.csv", "train m.json --data x=@d.csv --metrics log.jsonl");
  project.check_spares("m.json", "show m.json -o m.dot");
  project.check_spares("out.jsonl.partial", "batch m.json out.jsonl.partial -o out.jsonl");
}

TEST_CASE("a report does not replace a file that only a worker reads") {
  const Project project;
  project.write("feed.xml", "[1.0]");
  project.write("m.test.yaml",
                "model: m.json\ncases: [{feeds: {x: {file: feed.xml}}, assert: y > 0}]");
  project.check_spares("feed.xml", "test m.test.yaml --junit feed.xml");
}

TEST_CASE("two options do not write one file") {
  const Project project;
  project.fails("m.json -i 'x=[1]' -o a.json --save ./a.json", 2, "name the same file");
  project.fails("m.json -i 'x=[1]' --dump a.json --profile-out a.json", 2, "name the same file");
  CHECK(!project.has("a.json"));
  project.succeeds("train m.json --data x=@d.csv --save /dev/null --metrics /dev/null");
}

TEST_CASE("a checkpoint is replaced only by a checkpoint that loses nothing of it") {
  const Project project;
  const std::string train = "train m.json --data x=@d.csv --metrics log.jsonl ";
  project.succeeds(train + "--save c.npz");
  project.succeeds(train + "--epochs 3 --restore c.npz --save c.npz");
  CHECK(split(project.read("log.jsonl"), '\n').size() == 4);
  project.check_spares("c.npz", "m.json -i 'x=[1]' --restore c.npz -o c.npz");
  project.check_spares("c.npz", train + "--warm-start c.npz --save c.npz");
  project.check_spares("c.npz", train + "--warm-start c.npz --restore w.json --save c.npz");

  project.write("more.json", R"({"v": 1.5, "head": [1, 2]})");
  project.fails(train + "--restore more.json --save more.json", 2, "does not use: head");
  project.write("both.json", R"({"v": 1.5})");
  project.write("n.yaml", "variables: {v: {file: both.json, key: v}}\nnodes: {y: v + 0}");
  project.check_spares("both.json", "n.yaml --restore both.json --save both.json");
}

TEST_CASE("a model is converted onto itself only if nothing is lost") {
  const Project project;
  project.write("plain.yaml", "nodes:   {y:   1 + 2}\n");
  project.succeeds("convert plain.yaml plain.yaml");
  check_contains(project.read("plain.yaml"), "tsrun: 1\n");

  project.write("noted.yaml", "# Why it is three.\nnodes: {y: 1 + 2}\n");
  for (const std::string file : {"noted.yaml", "m.json"}) {
    const std::string before = project.read(file);
    project.succeeds(cat("convert ", file, " ", file));
    project.fails(cat("convert ", file, " ", file, " --seed 3"), 2, "may not replace it");
    CHECK(project.read(file) == before);
  }
}

TEST_CASE("a reproduction does not replace the one that is being compared") {
  const Project project;
  project.write("other.json", R"({"inputs": {"x": "float32[N]"}, "nodes": {"y": "x + 2"}})");
  project.fails("diff inner.json other.json --repro found", 1, "To reproduce it");
  project.fails("diff inner.json other.json --repro found", 1, "To reproduce it");
  project.check_spares("found/repro.yaml", "diff inner.json found/repro.yaml --repro found");
}

TEST_CASE("an extension that promises another format is refused before any work") {
  const Project project;
  const std::vector<std::pair<std::string, std::string>> commands = {
      {"batch m.json d.csv -o ", "out.feather"},
      {"batch m.json d.csv -o ", "out.json"},
      {"batch m.json d.csv -o ", "out.csv.gz"},
      {"batch m.json d.csv --format json -o ", "out.csv"},
      {"batch m.json d.csv --format csv -o ", "out.jsonl"},
      {"train m.json --data x=@d.csv --save ", "out.onnx"},
      {"train m.json --data x=@d.csv --metrics ", "out.csv"},
      {"m.json -i 'x=[1]' --save ", "out.npy"},
      {"test m.json --junit ", "out.html"}};
  for (const auto& [command, name] : commands) {
    project.fails(command + name, 2, cat("which '", name, "' is not"));
    CHECK(!project.has(name));
  }
  project.succeeds("batch m.json d.csv -o scores");
  project.succeeds("batch m.json d.csv -o scores.NDJSON");
  CHECK(project.read("scores") == "{\"y\": 2.0}\n{\"y\": 3.0}\n");
  CHECK(project.read("scores.NDJSON") == project.read("scores"));
}

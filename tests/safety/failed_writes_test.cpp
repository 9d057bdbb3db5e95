// A cap on the size of files stands in for a full disk. If its signal is not ignored, it kills the
// process in the middle of the write.

#include <csignal>
#include <set>

#include "tests/support/command.h"
#include "tests/support/files.h"

using namespace tsrun;

namespace {

const std::string long_name(600, 'n');

std::set<std::string> names_in(const TempDir& folder) {
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder.path()))
    names.insert(entry.path());
  return names;
}

/// `arguments` make tsrun write more than 512 bytes to `file`.
void check_survives(const std::string& file, const std::string& arguments) {
  const std::string old = "old";
  const TempDir folder;
  folder.write("model.yaml", cat(R"(
inputs: {x: {type: 'float32[]', default: 1}}
variables: {w: 'uniform([40, 40])'}
nodes:
  y: w * x
  loss: mean(y * y)
  step: minimize(loss, learning_rate=0.1)
  )",
                                 long_name, R"(: loss * 2
outputs: [y]
)"));
  folder.write("rows.csv", "x\n1\n2\n");
  folder.write("many.test.yaml", "model: model.yaml\ncases: [" +
                                     join(std::vector<std::string>(20, "{expect: {x: 1}}")) + "]");
  folder.write(file, old);
  const std::set<std::string> before = names_in(folder);
  const std::string command = cat("ulimit -c 0; ulimit -f 1; tsrun ", arguments, " >/dev/null");
  INFO(arguments);

  const Outcome full = capped_shell(folder.path(), "trap '' XFSZ; " + command);
  CHECK(full.code == 3);
  check_contains(full.err, "file too large");
  CHECK(folder.read(file) == old);

  CHECK(capped_shell(folder.path(), command).code == 128 + SIGXFSZ);
  CHECK(folder.read(file) == old);
  std::set<std::string> after = names_in(folder);
  after.erase(folder.path(file + ".partial"));
  CHECK(after == before);
}

}  // namespace

TEST_CASE("a full disk or a kill leaves old results whole") {
  for (const std::string file : {"y.json", "y.csv", "y.npy", "y.npz", "y.safetensors", "y.png"})
    check_survives(file, "model.yaml -o " + file);
  check_survives("y.npz", "model.yaml --dump y.npz");
  check_survives("y.jsonl", "batch model.yaml rows.csv -o y.jsonl");
}

TEST_CASE("a full disk or a kill leaves old checkpoints and models whole") {
  check_survives("w.safetensors", "model.yaml --save w.safetensors");
  check_survives("w.safetensors",
                 "train model.yaml --save w.safetensors --save-every 1 --epochs 3");
  check_survives("m.onnx", "convert model.yaml m.onnx --freeze");
  check_survives("m.pbtxt", "convert model.yaml m.pbtxt --freeze");
}

TEST_CASE("a full disk or a kill leaves old reports whole") {
  check_survives("r.xml", "test many.test.yaml --junit r.xml");
  check_survives("p.html", "model.yaml --profile-out p.html");
  check_survives("m.html", "train model.yaml --metrics m.html");
  check_survives("m.jsonl", cat("train model.yaml --metrics m.jsonl -f loss -f ", long_name));
  check_survives("g.graphml", "show model.yaml -o g.graphml");
}

TEST_CASE("a full disk or a kill leaves a test that is being updated whole") {
  const TempDir folder;
  const std::string old =
      cat("# ", std::string(600, '-'), "\nnodes: {y: 1}\ntests: [{expect: {y: 2}}]\n");
  folder.write("a.yaml", old);
  for (const char* signals : {"trap '' XFSZ", "ulimit -c 0"}) {
    const std::string command = cat(signals, "; ulimit -f 1; tsrun test a.yaml --update");
    CHECK(capped_shell(folder.path(), command).code != 0);
    CHECK(folder.read("a.yaml") == old);
  }
  CHECK(capped_shell(folder.path(), "tsrun test a.yaml --update").code == 0);
  CHECK(folder.read("a.yaml") != old);
}

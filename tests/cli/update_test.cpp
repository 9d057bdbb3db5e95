#include <doctest/doctest.h>

#include "formats/tensors/tensor_files.h"
#include "tests/support/command.h"
#include "tests/support/files.h"

using namespace tsrun;

namespace {

const std::string model = R"(
inputs:
  x: {type: 'float32[N]', default: [1, 2]}
nodes:
  y: x * 2
  many: range(100)
outputs: [y]
)";

/// The test file after --update, which must leave it passing and then have nothing to do.
std::string updated(const std::string& text, const TempDir& folder = TempDir()) {
  folder.write("m.yaml", model);
  const std::string path = folder.write("m.test.yaml", text);
  const Outcome outcome = tsrun_with({"test", path, "--update"});
  CHECK_MESSAGE(outcome.code == 0, outcome.out);
  std::string result = folder.read("m.test.yaml");
  CHECK(tsrun_with({"test", path}).code == 0);
  tsrun_with({"test", path, "--update"});
  CHECK(folder.read("m.test.yaml") == result);
  return result;
}

void check_case(const std::string& before, const std::string& after) {
  const std::string head = "# Top.\nmodel: m.yaml  # Ours.\ncases:\n";
  const std::string tail = "\n\n  # Next.\n  - {expect: {y: [2, 4.00001]}}\n# End.";
  CHECK(updated(head + before + tail) == head + after + tail);
}

std::string in_utf16(std::string_view ascii) {
  std::string bytes = "\xff\xfe";
  for (const char c : ascii) bytes += {c, '\0'};
  return bytes;
}

}  // namespace

TEST_CASE("--update changes the wrong numbers and nothing else") {
  check_case("  - expect:\n      y:\n      - 2  # Right.\n      - 5  # Wrong.",
             "  - expect:\n      y:\n      - 2  # Right.\n      - 4.0  # Wrong.");
  check_case("  - expect: {y: {dtype: float32, shape: [2], data: [ 0,nan ]}}",
             "  - expect: {y: {dtype: float32, shape: [2], data: [ 2.0,4.0 ]}}");
}

TEST_CASE("--update keeps the comments of a value whose shape changes") {
  check_case("  - expect:\n      y:\n      - 1  # One.\n      - 2\n      - 3  # Three.",
             "  - expect:\n      y:\n        # One.\n        [2.0, 4.0]  # Three.");
  CHECK(updated(R"({"model": "m.yaml", "cases": [{"expect": {"y": [/* é */ 7,],},},]})") ==
        "{\"model\": \"m.yaml\", \"cases\": [{\"expect\": {\"y\": /* é */\n" +
            std::string(44, ' ') + "[2.0, 4.0],},},]}");
}

TEST_CASE("--update fills in blanks, and cases that check nothing") {
  const std::string whole = R"({"dtype": "float32", "shape": [2], "data": [2.0, 4.0]})";
  check_case("  - expect:\n      y:  # Soon.", "  - expect:\n      y: [2.0, 4.0]  # Soon.");
  check_case("  - name: new  # Soon.", "  - name: new  # Soon.\n    expect:\n      y: " + whole);
  check_case("  - {name: new}", cat(R"(  - {name: new, "expect": {"y": )", whole, "}}"));
  check_case("  - {assert: y > x}", "  - {assert: y > x}");
}

TEST_CASE("--update keeps the encoding and the line ends") {
  const std::string head = "model: m.yaml\r\ncases:\r\n- expect: {y: [2, ";
  CHECK(updated(in_utf16(head + "9]}\r\n")) == in_utf16(head + "4.0]}\r\n"));
  CHECK(updated("\xef\xbb\xbf" + head + "9]}") == "\xef\xbb\xbf" + head + "4.0]}");
  CHECK(updated(head + "9]} # caf\xe9") == head + "4.0]} # caf\xe9");
}

TEST_CASE("--update puts large results in files, and never overwrites a feed") {
  const TempDir folder;
  write_tensors(folder.path("both.npy"), {{"", Tensor::of<float>({2}, {1, 2})}});
  write_tensors(folder.path("own.npy"), {{"", Tensor::of<float>({2}, {1, 2})}});
  const std::string text = updated(R"(model: m.yaml
cases:
- {name: ../up, expect: {many: 0}}
- {feeds: {x: {file: both.npy}}, expect: {y: {file: both.npy}}}
- {expect: {y: {file: own.npy}}}
)",
                                   folder);
  check_contains(text, R"(many: {"file": "m.data/___up-many.npy"})");
  check_contains(text, "{y: {file: own.npy}}");
  CHECK(read_tensor(folder.path("both.npy")).tensor.number_at(1) == 2);
  CHECK(read_tensor(folder.path("own.npy")).tensor.number_at(1) == 4);
}

TEST_CASE("--update leaves a file alone if it cannot be changed safely, or the case cannot run") {
  for (const char* test :
       {"{feeds: {x: &same [1, 2]}, expect: {y: *same}}",
        "{expect: {y: &same [1, 2]}, feeds: {x: *same}}", "{feeds: {x: [[1]]}, expect: {y: 1}}",
        "{expect: {y: 1}, expect_error: true}"}) {
    const TempDir folder;
    folder.write("m.yaml", model);
    const std::string text = cat("model: m.yaml\ncases: [", test, "]\n");
    CHECK(tsrun_with({"test", folder.write("m.test.yaml", text), "--update"}).code == 1);
    CHECK(folder.read("m.test.yaml") == text);
  }
}

TEST_CASE("--update writes a first test file, which then catches a change") {
  for (const std::string name : {"m.yaml", "m.json"}) {
    const TempDir folder;
    const auto write_model = [&](std::string_view formula) {
      return folder.write(
          name, cat(R"({"inputs": {"x": "float32[N]", "k": "int64[]"}, "nodes": {"y": ")", formula,
                    "\"}}"));
    };
    const std::string path = write_model("x * cast(k, float32)");
    CHECK(tsrun_with({"test", path, "-ik=3"}).code == 2);
    CHECK(tsrun_with({"test", path, "--update", "-ik=3", "--dim=N=100"}).code == 0);
    CHECK(read_tensor(folder.path("m.data/feed-x.npy")).tensor.count() == 100);
    CHECK(tsrun_with({"test", path}).out == "1 passed, 0 failed\n");
    write_model("x + cast(k, float32)");
    CHECK(tsrun_with({"test", path}).code == 1);
  }
}

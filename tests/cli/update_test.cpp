#include <doctest/doctest.h>

#include "io/tensors/tensor_files.h"
#include "tests/support/command.h"
#include "tests/support/files.h"

using namespace tsrun;

namespace {

const std::string model_to_update = R"(
inputs:
  x: {type: 'float32[N]', default: [1, 2]}
nodes:
  y: x * 2
  many: range(100)
  s: '"a#b"'
outputs: [y]
)";

/// The test file after --update, which must leave it passing and then have nothing to do.
std::string updated(const std::string& text, const TempDir& folder = TempDir()) {
  folder.write("m.yaml", model_to_update);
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
  folder.write("m.data/feeds.json", R"({"x": {"file": "indirect.npy"}})");
  const std::vector<std::string> kept = {"m.data/both.npy", "m.data/aliased.npy",
                                         "m.data/indirect.npy", "others.npy"};
  const std::vector<NamedTensor> old = {{"", Tensor::of<float>({2}, {1, 2})}};
  for (const std::string& name : kept) write_tensors(folder.path(name), old);
  write_tensors(folder.path("m.data/own.npy"), old);
  std::filesystem::create_symlink("../others.npy", folder.path("m.data/link.npy"));
  const std::string text = updated(R"(model: m.yaml
cases:
- {name: ../up, expect: {many: 0}}
- {feeds: {x: {file: m.data/both.npy}}, expect: {y: {file: ./m.data/both.npy}}}
- {feeds: m.data/feeds.json, expect: {y: {file: m.data/indirect.npy}}}
- {expect: {y: {file: m.data/own.npy}}}
)",
                                   folder);
  check_contains(text, R"(many: {"file": "m.data/___up-many.npy"})");
  check_contains(text, "{y: {file: m.data/own.npy}}");
  CHECK(read_tensor(folder.path("m.data/own.npy")).tensor.number_at(1) == 4);
  updated("model: m.yaml\ncases: [{expect: {y: {file: others.npy}}}]", folder);
  updated("model: m.yaml\ncases: [{expect: {y: {file: m.data/link.npy}}}]", folder);
  folder.write(
      "m.test.yaml",
      "model: m.yaml\ncases: [{feeds: {x: &d {file: m.data/aliased.npy}}, expect: {y: *d}}]");
  CHECK(tsrun_with({"test", folder.path("m.test.yaml"), "--update"}).code == 1);
  for (const std::string& name : kept)
    CHECK(read_tensor(folder.path(name)).tensor.number_at(1) == 2);
}

TEST_CASE("test files of one name do not share their folder") {
  const TempDir folder;
  folder.write("m.yaml", model_to_update);
  for (const char* name : {"m.test.json", "m.test.yaml"})
    folder.write(name, R"({"model": "m.yaml", "cases": [{"expect": {"many": null}}]})");
  CHECK(shell("tsrun test --update " + folder.path()).code == 0);
  check_contains(folder.read("m.test.json"), "m.test.json.data/");
  check_contains(folder.read("m.test.yaml"), "m.test.yaml.data/");
}

TEST_CASE("--update copes with anchors, tags, merges and blocks of text") {
  const std::string whole = R"({"dtype": "float32", "shape": [2], "data": [2.0, 4.0]})";
  const std::string flow = cat(R"("expect": {"y": )", whole, "}}");
  const std::string block = "\n    expect:\n      y: " + whole;
  const std::string first = "  - {feeds: &f {x: [1, 2]}, assert: y > x}\n";
  check_case(first + "  - {feeds: *f}", cat(first, "  - {feeds: *f, ", flow));
  check_case(first + "  - feeds: *f", cat(first, "  - feeds: *f", block));
  check_case("  - <<: {name: a}", "  - <<: {name: a}" + block);
  check_case("  - &a\n    name: a", "  - &a\n    name: a" + block);
  check_case("  - name: |+\n      a\n\n  - {assert: y > x}",
             cat("  - name: |+\n      a\n", block, "\n  - {assert: y > x}"));
  check_case("  - expect: {y: &a [1]}", "  - expect: {y: &a [2.0, 4.0]}");
  check_case("  - expect: {y, s: }", R"(  - expect: {y: [2.0, 4.0], s: "a#b" })");
  check_case("  - expect: {y: !!seq [1], s: !!int 1}", R"(  - expect: {y: [2.0, 4.0], s: "a#b"})");
  check_case("  - expect:\n      s: >- # Why.\n        old",
             "  - expect:\n      s: \"a#b\" # Why.");
  check_case("  - expect:\n      y: | # Why.\n        old",
             "  - expect:\n      y: # Why.\n        [2.0, 4.0]");
}

TEST_CASE("--update refuses only the cases that share values, and says where") {
  const TempDir folder;
  folder.write("m.yaml", model_to_update);
  const std::string shared = R"(model: m.yaml
cases:
- {expect: &e {y: [2, 4]}}
- {feeds: {x: [3, 4]}, expect: *e}
- &base {name: base}
- {<<: *base, assert: y > x}
)";
  const Outcome outcome =
      tsrun_with({"test", folder.write("m.test.yaml", shared + "- {expect: {s: 1}}"), "--update"});
  check_contains(outcome.out,
                 "m.test.yaml:3:20: error: the case is not updated, since a YAML alias");
  check_contains(outcome.out, "what merges it");
  check_contains(outcome.out, "2 passed, 2 failed, 1 updated");
  CHECK(folder.read("m.test.yaml") == shared + R"(- {expect: {s: "a#b"}})");
}

TEST_CASE("--update leaves known failures alone, and tells of a case that it rewrote in vain") {
  const TempDir folder;
  folder.write("m.yaml", model_to_update);
  const std::string head = "model: m.yaml\ncases:\n- {name: bug, expect: {s: right}}\n";
  const Outcome outcome =
      tsrun_with({"test", folder.write("m.test.yaml", head + "- {assert: y < x, expect: {s: old}}"),
                  "--update", "--known-failures", folder.write("known", "m.test.yaml: bug")});
  check_contains(outcome.out, "were updated, but it still fails");
  check_contains(outcome.out, "0 passed, 1 failed, 1 known to fail (1 of the failed updated too)");
  CHECK(folder.read("m.test.yaml") == head + R"(- {assert: y < x, expect: {s: "a#b"}})");
}

TEST_CASE("--update keeps the results of the cases before one that never ends") {
  const TempDir folder;
  const std::string path = folder.write("m.yaml", R"(
inputs: {step: 'int32[]'}
functions: {goes_on(n): n < 5, next(n): n + step}
nodes: {y: 'while(goes_on, next, 0)'}
tests: [{feeds: {step: 2}}, {feeds: {step: 0}}, {feeds: {step: 7}}]
)");
  check_contains(shell("ulimit -c 0; ulimit -t 1; tsrun test --update " + path).out,
                 "0 passed, 1 failed, 2 updated");
  check_contains(folder.read("m.yaml"), R"("data": 6})");
  check_contains(folder.read("m.yaml"), R"("data": 7})");
}

TEST_CASE("--update writes no second test file beside a broken or empty one") {
  for (const char* text : {"model: m.yaml\ncases: []", "model: m.yaml\ncases: [", ""}) {
    const TempDir folder;
    folder.write("m.yaml", model_to_update);
    folder.write("m.test.yaml", text);
    check_contains(tsrun_with({"test", folder.path(), "--update"}).out,
                   "has this test file already");
    CHECK_FALSE(std::filesystem::exists(folder.path("m.yaml.test.yaml")));
  }
}

TEST_CASE("--update leaves a file alone if it cannot be changed safely, or the case cannot run") {
  for (const char* test :
       {"{feeds: {x: &same [1, 2]}, expect: {y: *same}}",
        "{expect: {y: &same [1, 2]}, feeds: {x: *same}}", "{feeds: {x: [[1]]}, expect: {y: 1}}",
        "{expect: {y: 1}, expect_error: true}"}) {
    const TempDir folder;
    folder.write("m.yaml", model_to_update);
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
    CHECK(tsrun_with({"test", path, "--update", "-ik=4"}).code == 2);
    write_model("x + cast(k, float32)");
    CHECK(tsrun_with({"test", path}).code == 1);
  }
}

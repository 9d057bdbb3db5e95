#include <doctest/doctest.h>

#include "tests/support/command.h"
#include "tests/support/evaluate.h"
#include "tests/support/files.h"

using namespace tsrun;

namespace {

const std::string model = R"(
inputs: {x: float32}
nodes:
  y: x * 2
  n: cast(9007199254740993, int64)
  odd: frobnicate(x)
)";

Outcome outcome_of(const std::string& test_case, const std::string& model_name = "m.yaml") {
  const TempDir folder;
  folder.write("m.yaml", model);
  return tsrun_with(
      {"test", folder.write("m.test.yaml", cat("model: ", model_name, "\ncases:\n- ", test_case)),
       "--allow", folder_of(model_name)});
}

void check_passes(const std::string& test_case) {
  CHECK(outcome_of(test_case).out == "1 passed, 0 failed\n");
}

void check_fails(const std::string& test_case, std::string_view reason,
                 const std::string& model_name = "m.yaml") {
  const Outcome outcome = outcome_of(test_case, model_name);
  CHECK(outcome.code == 1);
  check_contains(outcome.out, reason);
}

}  // namespace

// scripts/test-install runs them on OpenCL too.
TEST_CASE("the example models pass their own cases") {
  const Outcome outcome = tsrun_with({"test", example_model(""), "--require-tests", "-d", "cpu"});
  CHECK_MESSAGE(outcome.code == 0, outcome.out);
}

TEST_CASE("values pass within the tolerance, and by shape and dtype") {
  check_passes(
      "{feeds: {x: [1, nan, -inf]}, expect: {y: [2.0002, nan, -inf], n: 9007199254740993}}");
  check_passes("{feeds: {x: 1}, expect: {y: 3}, atol: 1}");
  check_fails("{feeds: {x: [1, 2, 3]}, expect: {y: [2.001, 4, 7]}}",
              "'y': 2 of 3 values are off; the worst is at [2]: got 6.0, want 7.0");
  check_fails("{feeds: {x: 1}, expect: {y: nan}}", "got 2.0, want nan");
  check_fails("{feeds: {x: inf}, expect: {y: 1e38}, rtol: 1e9}", "got inf");
  check_fails("{feeds: {x: 1}, expect: {y: [2]}}", "its shape is [], not [1]");
  check_fails("{feeds: {x: 1}, expect: {y: {dtype: float64, data: 2}}}",
              "its dtype is float32, not float64");
  check_fails("{expect: {n: 9007199254740992}, atol: 9}", "got 9007199254740993");
}

TEST_CASE("assertions") {
  check_passes("{feeds: {x: [1, 2]}, assert: [y > x, sum(y) == 6]}");
  check_fails("{feeds: {x: [1, -2]}, assert: [y > x]}", "false for 1 of 2 values, first at [1]");
  check_fails("{feeds: {x: [1, -2]}, assert: [all(y > 0)]}",
              "at [1] the left side is -4.0, and the right side is 0");
  check_fails("{feeds: {x: [1, -2]}, assert: [max(abs(y)) < 1]}", "false: the left side is 4.0,");
  check_fails("{feeds: {x: [1, -2]}, assert: [any(is_nan(y))]}", "'y' is float32[2] (2.0, -4.0)");
  check_fails("{feeds: {x: 1}, assert: [y]}", "must give true or false");
}

TEST_CASE("an expected error must be the model's own") {
  check_passes("{fetch: [y], expect_error: true}");
  check_passes("{fetch: [y], expect_error: has no feed}");
  check_passes("{feeds: {x: 1}, fetch: [odd], expect_error: unsupported op}");
  check_fails("{feeds: {x: 1}, fetch: [y], expect_error: true}", "there was none");
  check_fails("{fetch: [y], expect_error: division}", "not the expected error");
  check_fails("{feeds: {x: 1}, fetch: [odd], expect_error: true}", "unsupported op");
  check_fails("{fetch: [why], expect_error: true}", "no node 'why'");
  check_fails("{fetch: [y], expect_error: true}", "gone.yaml", "gone.yaml");
  check_fails("{fetch: [y], expect_eror: true}", "did you mean 'expect_error'?");
}

TEST_CASE("a slip in the model or in an assertion is not the expected error") {
  check_passes("{assert: [y > 0], expect_error: true}");
  check_fails("{feeds: {x: 1}, assert: [why > 0], expect_error: true}", "'why'");
  check_fails("{feeds: {x: 1}, assert: [y @ y > 0], expect_error: true}", "there was none");
  for (const char* text : {"nodes: {y: '1 +'}", "nodes: {y: [1", "version https://git-lfs"}) {
    const TempDir folder;
    check_fails("{fetch: [y], expect_error: true}", "a model that cannot be read",
                folder.write("bad.yaml", text));
  }
  const TempDir folder;
  CHECK(
      outcome_of("{expect_error: nowhere}", folder.write("bad.yaml", "nodes: {y: nowhere}")).code ==
      0);
  CHECK(outcome_of("{expect_error: true}", folder.write("cut.pbtxt", "node { name: ")).code == 0);
}

TEST_CASE("what may be a model is never passed over in silence") {
  const std::string good = "nodes: {y: 1}\ntests: [{expect: {y: 1}}]";
  const std::vector<std::pair<std::string, std::string>> files = {
      {"cut.yaml", "nodes:\n  a: [1"},
      {"slip.yaml", "node: {a: 1}\noutputs: [a]"},
      {"empty.onnx", ""},
      {"large.pb", "version https://git-lfs.github.com/spec/v1\n"},
      {"link.onnx", "->"},
      {"models", "->"}};
  for (const auto& [name, text] : files) {
    const TempDir folder;
    folder.write("good.yaml", good);
    folder.write("settings.yaml", "model: large\noutputs: here");
    if (text == "->") std::filesystem::create_symlink("nowhere", folder.path(name));
    if (text != "->") folder.write(name, text);
    const Outcome outcome = tsrun_with({"test", folder.path()});
    CHECK(outcome.code == 1);
    check_contains(outcome.out, name);
    check_contains(outcome.out, "1 passed, 1 failed");
  }
}

TEST_CASE("cases are found behind links and misspelt names") {
  const TempDir folder;
  folder.write("other/m.yaml", "nodes: {y: 1}\ntests: [{expect: {y: 1}}]");
  folder.write("top/a.yaml", "node: {y: 1}\ntests: [{expect: {y: 1}}]");
  folder.write("top/b.yaml", "nodes: {y: 1}\ntest: [{expect: {y: 1}}]");
  folder.write("top/c.tests.yaml", "model: ../other/m.yaml\ncases: [{expect: {y: 1}}]");
  std::filesystem::create_symlink("../other", folder.path("top/link"));
  std::filesystem::create_symlink(".", folder.path("top/loop"));
  std::filesystem::create_symlink("nowhere", folder.path("top/d.test.yaml"));
  const Outcome outcome = tsrun_with({"test", folder.path("top"), "--allow", folder.path("other")});
  check_contains(outcome.out, "did you mean 'tests'?");
  check_contains(outcome.out, "2 passed, 3 failed");
}

TEST_CASE("folders are searched, and a broken file does not stop the rest") {
  const TempDir folder;
  folder.write("notes.yaml", "just: [some, notes");
  CHECK(tsrun_with({"test", folder.path()}).code == 2);

  folder.write("a/broken.test.json", "{");
  folder.write("b/own.json", R"({"nodes": {"y": 1}, "tests": [{"expect": {"y": 1}}]})");
  folder.write("b/untested.yaml", "nodes: {y: 1}");
  check_contains(tsrun_with({"test", folder.path()}).out, "1 passed, 1 failed");
  CHECK(tsrun_with({"test", folder.path("b")}).code == 0);
  check_contains(tsrun_with({"test", folder.path("b"), "--require-tests"}).out,
                 "untested.yaml: error: the model has no case");
}

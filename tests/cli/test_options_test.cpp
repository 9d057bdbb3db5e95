// The options of `tsrun test`. Most run in a process of their own, which may fork its workers.

#include <doctest/doctest.h>

#include <algorithm>

#include "core/byte_count.h"
#include "core/pattern.h"
#include "tests/support/command.h"
#include "tests/support/files.h"

using namespace tsrun;

namespace {

Outcome test_in(const TempDir& folder, std::string_view arguments) {
  return shell(cat("cd ", folder.path(), " && tsrun test ", arguments));
}

/// Its cases pass where `wanted` is 2.
std::string model_with(const std::vector<std::pair<std::string, int>>& cases) {
  std::string text = "nodes: {y: 1 + 1}\ntests:\n";
  for (const auto& [name, wanted] : cases)
    text += cat("  - {name: ", name, ", expect: {y: ", wanted, "}}\n");
  return text;
}

std::vector<std::string> lines_starting(const std::string& text, std::string_view start) {
  std::vector<std::string> lines = split(text, '\n');
  std::erase_if(lines, [&](const std::string& line) { return !line.starts_with(start); });
  for (std::string& line : lines) line.erase(0, start.size());
  return lines;
}

}  // namespace

TEST_CASE("the command that a failure prints runs just that case") {
  const TempDir folder;
  folder.write(
      "it's $here/m.yaml",
      model_with(
          {{"a", 2}, {"\"a 'b' $(c)\"", 3}, {"a", 4}, {"'3'", 5}, {"\"\\e[0m\"", 6}, {"-v", 7}}));
  const std::vector<std::string> commands =
      lines_starting(test_in(folder, ". --no-optimize").out, "to run it alone: ");
  REQUIRE(commands.size() == 5);
  for (std::size_t i = 0; i < commands.size(); ++i) {
    const Outcome outcome = shell(cat("cd ", folder.path(), " && ", commands[i]));
    CHECK(outcome.code == 1);
    check_contains(commands[i], "--no-optimize");
    check_contains(outcome.out, cat("got 2, want ", i + 3));
    check_contains(outcome.out, "0 passed, 1 failed");
  }
}

TEST_CASE("the report is the same at any number of jobs, and shards share the cases out") {
  const TempDir folder;
  for (const char* name : {"a", "b", "c"})
    folder.write(cat(name, ".yaml"),
                 model_with({{"one", 2}, {"two", 3}, {"three", 2}, {"four", 2}}));
  const std::string whole = test_in(folder, ". -v -j 1").out;
  CHECK(test_in(folder, ". -v -j 7").out == whole);

  std::vector<std::string> passed;
  for (int shard = 1; shard <= 5; ++shard) {
    for (const std::string& line :
         lines_starting(test_in(folder, cat(". -v --shard ", shard, "/5")).out, "ok   "))
      passed.push_back(line);
  }
  CHECK(passed.size() == 9);
  CHECK(std::ranges::is_permutation(passed, lines_starting(whole, "ok   ")));
  CHECK(test_in(folder, ". --shard 50/50").code == 0);
  CHECK(test_in(folder, ". --shard 0/2").code == 2);
  CHECK(test_in(folder, ". --filter 'b*: t' --filter 'c.yaml: one'")
            .out.ends_with("2 passed, 1 failed\n"));
  CHECK(test_in(folder, ". --filter five").code == 2);
}

TEST_CASE("each case runs on each device") {
  const TempDir folder;
  folder.write("m.yaml", model_with({{"one", 2}}));
  CHECK(test_in(folder, ". -v -d cpu -d opencl").out ==
        "ok   m.yaml: one [cpu]\nok   m.yaml: one [opencl]\n2 passed, 0 failed\n");
  CHECK(test_in(folder, ". -d cpu -d opencl:99").code == 2);
}

TEST_CASE("a case that never ends, or whose process dies, does not stop the others") {
  const TempDir folder;
  folder.write("m.yaml", R"(
inputs: {step: 'int32[]'}
functions: {goes_on(n): n < 5, next(n): n + step}
nodes: {y: 'while(goes_on, next, 0)'}
tests:
  - {name: endless, feeds: {step: 0}}
  - {name: short, feeds: {step: 1}, expect: {y: 5}}
)");
  const Outcome late = test_in(folder, ". -j 1 --timeout 2");
  check_contains(late.out,
                 "FAIL m.yaml: endless\nm.yaml: error: it ran past the time limit of 2 s");
  check_contains(late.out, "1 passed, 1 failed");
  const Outcome killed = shell(cat("ulimit -c 0; ulimit -t 1; tsrun test -j 1 ", folder.path()));
  check_contains(killed.out, "its process");
  check_contains(killed.out, "1 passed, 1 failed");
}

TEST_CASE("known failures must fail") {
  const TempDir folder;
  folder.write("sub/m.yaml", model_with({{"good", 2}, {"bad", 3}}));
  folder.write(
      "known",
      "\xef\xbb\xbf# Why.\r\n\r\nm.yaml: b*  # A reason.\r\nsub/m.yaml: good [opencl]\r\n");
  const Outcome outcome = test_in(folder, ". --known-failures known -d cpu");
  CHECK(outcome.code == 0);
  CHECK(outcome.out == "1 passed, 0 failed, 1 known to fail\n");
  folder.write("known", "\nm.yaml\n");
  const Outcome stale = test_in(folder, ". --known-failures known");
  CHECK(stale.code == 1);
  check_contains(stale.out, "known:2:1: error: this case passes");
}

TEST_CASE("known failures take any spelling of a device and any name, and idle ones are named") {
  const TempDir folder;
  folder.write("m.yaml", model_with({{"'bug #12'", 3}, {"'a # b'", 3}, {"bug", 2}}));
  folder.write("known",
               "m.yaml: bug #12 [cpu] # Why.\nm.yaml: a \\# b [/cpu:0]\nm.yaml: gone\n* [gpu]\n");
  const Outcome outcome = test_in(folder, ". --known-failures known -d auto 2> err");
  CHECK(outcome.out == "1 passed, 0 failed, 2 known to fail\n");
  CHECK(lines_starting(folder.read("err"), "known:") ==
        std::vector<std::string>{"3:1: warning: this known failure matches no case"});
  test_in(folder, ". --known-failures known --filter bug 2> err");
  CHECK(folder.read("err").empty());
}

TEST_CASE("an interrupted run still reports what it has") {
  const TempDir folder;
  folder.write("a.yaml", model_with({{"done", 2}}));
  folder.write("b.yaml", R"(
inputs: {step: 'int32[]'}
functions: {goes_on(n): n < 5, next(n): n + step}
nodes: {y: 'while(goes_on, next, 0)'}
tests: [{feeds: {step: 0}}]
)");
  const Outcome outcome = shell(cat("cd ", folder.path(), R"( && mkfifo out || exit
    tsrun test . -v -j 2 --junit report.xml > out &
    { read -r first; kill -INT $!; cat; } < out
    wait $!)"));
  CHECK(outcome.code == 130);
  check_contains(outcome.out, "1 passed, 1 failed");
  check_contains(folder.read("report.xml"), "the run was interrupted");
}

TEST_CASE("JUnit has distinct names, no control characters and no endless text") {
  const TempDir folder;
  folder.write("m.yaml", model_with({{"same", 2}, {"same", 2}, {"\"<\\e&\\uFFFF>\"", 3}}) +
                             cat("  - {name: long, fetch: [", std::string(20000, 'z'), "]}\n"));
  const Outcome outcome = test_in(folder, ". --junit report.xml --format json -d cpu");
  CHECK(outcome.code == 1);
  CHECK(outcome.out.starts_with(R"({"passed": 2, "failed": 2, )"));
  const std::string xml = folder.read("report.xml");
  for (const char* piece :
       {R"(<testsuite name="m.yaml" tests="4" failures="2")", R"(name="m.yaml: same [cpu]")",
        R"(name="m.yaml: same [cpu] #2")", "m.yaml: &#60;\\x1b&#38;\uFFFD&#62; [cpu]",
        "got 2, want 3", "bytes more)"})
    check_contains(xml, piece);
  CHECK(xml.find('\x1b') == std::string::npos);
  CHECK(xml.size() < 20000);
}

TEST_CASE("budgets notice a lost fusion, more memory and a node that leaves its device") {
  const auto outcome_of = [](std::string_view formula, std::string_view budget,
                             std::string_view device = "cpu") {
    const TempDir folder;
    folder.write("m.yaml", cat("inputs: {x: 'float32[4]'}\nnodes: {y: '", formula,
                               "'}\ntests: [{feeds: {x: [1, 2, 3, 4]}, ", budget, "}]"));
    return test_in(folder, cat(". -d ", device));
  };
  CHECK(outcome_of("exp(x) + 1", "max_kernels: 1").code == 0);
  check_contains(outcome_of("cumsum(x) + 1", "max_kernels: 1").out,
                 "2 kernels, but the budget is 1");
  CHECK(outcome_of("sum(tile(x, [1024]))", "max_memory: 1 KiB").code == 0);
  check_contains(outcome_of("tile(x, [1024])", "max_memory: 1 KiB").out, "needs 16.0 KiB");
  const std::string on_text = R"(where(x > 2, "a", "b"))";
  CHECK(outcome_of(on_text, "strict_placement: false, assert: size(y) == 4", "opencl").code == 0);
  CHECK(outcome_of(on_text, "strict_placement: true", "opencl").code == 1);
}

TEST_CASE("sizes and patterns") {
  CHECK(read_byte_count("1.5 KiB") == 1536);
  CHECK(read_byte_count("2MB") == 2'000'000);
  CHECK(read_byte_count("1g") == 1 << 30);
  for (const char* bad : {"", "-1", "MB", "1 lb", "nan", "1e30"})
    CHECK_THROWS_AS(read_byte_count(bad), Error);
  CHECK(matches_pattern("a*b*b", "abxb"));
  CHECK_FALSE(matches_pattern("a*a", "a"));
  CHECK_FALSE(matches_pattern("[a]", "a"));
}

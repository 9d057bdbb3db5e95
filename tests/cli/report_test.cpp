// --report, and annotations under GitHub Actions.

#include <doctest/doctest.h>

#include "tests/support/browser.h"
#include "tests/support/work_folder.h"

namespace tsrun {
namespace {

/// Its names and labels would all be markup, if they were not escaped.
class Reported : public WorkFolder {
 public:
  Reported() {
    write("rows.csv", "x,label\n1,<b>dog\n-1,cat\n2,cat\n");
    for (const auto& [name, limit] : {std::pair("m.yaml", 0.0), {"other.yaml", 1.5}})
      write(name, cat("inputs: {x: 'float32[N]'}\nnodes:\n  <i>y: where(x > ", limit,
                      R"(, "<b>dog", "cat")
tests:
  - name: 'a|b, <script>@all 5%'
    rows: rows.csv
    metrics: {hits: '`<i>y` == label'}
    assert: hits > 0.9
)"));
  }
};

TEST_CASE("a Markdown report has the metrics and the failures, as text") {
  const Reported folder;
  folder.fails("test m.yaml -d cpu --report r.md", 1, "1 failed");
  const std::string report = folder.read("r.md");
  CHECK(report.starts_with("## tsrun test: 0 passed, 1 failed\n"));
  check_contains(
      report,
      R"(| m.yaml: a\|b, \<script\>@<!---->all 5% | cpu | failed | 3 | hits | 0.666667 | hits \> 0.9 FAILS |)");
  check_contains(report, "\n```\nm.yaml:8:13: error: the assertion is false");
}

TEST_CASE("an HTML report plots the rows and the confusion of classes") {
  const Reported folder;
  const std::string script = R"(
    return [$("h1").textContent, $$("b, i, script").length, $$("figure").length,
            ...$$("figure:last-of-type rect title").map((tip) => tip.textContent)].join("; "))";
  // The one script is that of this test.
  folder.fails("test m.yaml --report test.html", 1, "1 failed");
  CHECK(in_browser(folder.read("test.html"), script) ==
        "tsrun test: 0 passed, 1 failed; 1; 2; cat as cat: 1; cat as <b>dog: 1; <b>dog as cat: 0; "
        "<b>dog as <b>dog: 1");
  folder.fails("diff m.yaml other.yaml --rows rows.csv --columns x=x --report diff.html", 1,
               "0.666667");
  CHECK(in_browser(folder.read("diff.html"), script) ==
        "tsrun diff: the outputs differ; 1; 2; cat as cat: 1; cat as <b>dog: 0; <b>dog as cat: 1; "
        "<b>dog as <b>dog: 1");
}

TEST_CASE("a report does not replace what the command reads") {
  const Reported folder;
  folder.fails("test m.yaml --report m.yaml", 2, "--report writes Markdown or HTML");
  std::filesystem::create_symlink("rows.csv", folder.path("r.md"));
  const std::string rows = folder.read("rows.csv");
  folder.fails("diff m.yaml other.yaml --rows rows.csv --report r.md", 2, "is also an input");
  CHECK(folder.read("rows.csv") == rows);
}

TEST_CASE("GitHub Actions gets an annotation of one line for each failure") {
  const Reported folder;
  CHECK(folder.tsrun("test m.yaml").err.empty());
  const std::string in_actions =
      "mkdir -p below && cd below && GITHUB_ACTIONS=true GITHUB_WORKSPACE=.. tsrun ";
  const Outcome tested = folder.sh(in_actions + "test ../m.yaml --format json");
  CHECK(tested.out.starts_with("{"));
  CHECK(tested.err.starts_with(
      "::error file=m.yaml,line=8,col=13,title=../m.yaml%3A a|b%2C <script>@all 5%25::"));
  CHECK(std::ranges::count(tested.err, '\n') == 1);
  check_contains(folder.sh(in_actions + "diff ../m.yaml ../other.yaml -i 'x=[1]'").err,
                 "::error file=other.yaml,line=3,");
  CHECK(folder.sh(in_actions + "diff ../m.yaml ../m.yaml -i 'x=[1]'").err.empty());
}

}  // namespace
}  // namespace tsrun

#include "tools/test/reports.h"

#include <array>
#include <cmath>
#include <map>

#include "io/text/json_writer.h"
#include "io/text/markup.h"
#include "tools/report/annotation.h"
#include "tools/report/page.h"
#include "tools/report/plots.h"

namespace tsrun {
namespace {

using Status = CaseResult::Status;
using Results = std::span<const CaseResult>;

constexpr std::size_t longest_message = 500;

constexpr std::array status_names = {"passed", "failed", "known_to_fail", "updated"};

std::int64_t count_of(Results results, Status status) {
  return std::ranges::count(results, status, &CaseResult::status);
}

/// "accuracy 0.97, area 0.99 over 1000 rows"
std::string text_of(const Measures& measures) {
  std::vector<std::string> parts;
  parts.reserve(measures.metrics.size());
  for (const Measure& metric : measures.metrics)
    parts.push_back(cat(printable(metric.name), " ", significant(metric.value, 6)));
  return cat(join(parts), " over ", counted(measures.rows, "row"));
}

/// As in tensors, what is not finite is text.
JsonObject json_of(const Measures& measures) {
  JsonObject metrics;
  for (const Measure& one : measures.metrics)
    std::isfinite(one.value) ? metrics.add(one.name, one.value)
                             : metrics.add(one.name, cat(one.value));
  return metrics;
}

std::string details_of(const CaseResult& result, bool colours) {
  std::string text =
      result.is_rewritten ? "its expected values were updated, but it still fails:\n" : "";
  for (const CaseResult::Failure& failure : result.failures)
    text += colours ? failure.coloured_report : failure.report;
  return result.command.empty() ? text : cat(text, "to run it alone: ", result.command, "\n");
}

/// GitLab chokes on long texts.
std::string short_xml_text(std::string_view text) {
  constexpr std::size_t longest = 8192;
  const std::string out = xml_text(text.substr(0, longest));
  return text.size() > longest ? cat(out, "\n(and ", text.size() - longest, " bytes more)") : out;
}

std::string attribute(std::string_view name, std::string_view value) {
  return cat(" ", name, "=\"", short_xml_text(printable(value)), "\"");
}

std::string totals_of(Results results) {
  double seconds = 0;
  for (const CaseResult& result : results) seconds += result.seconds;
  return attribute("tests", cat(results.size())) +
         attribute("failures", cat(count_of(results, Status::Failed))) + attribute("errors", "0") +
         attribute("time", fixed(seconds, 3));
}

std::string test_case(const CaseResult& result, const std::string& name) {
  std::string inside;
  if (result.status == Status::Failed) {
    inside = cat("      <failure",
                 attribute("message", result.failures.at(0).message.substr(0, longest_message)),
                 ">", short_xml_text(details_of(result, false)), "</failure>\n");
  } else if (result.status == Status::KnownToFail) {
    inside = cat("      <skipped", attribute("message", "known to fail. " + result.reason), "/>\n");
  }
  if (!result.log.empty())
    inside += cat("      <system-err>", short_xml_text(result.log), "</system-err>\n");
  return cat("    <testcase", attribute("classname", result.id.path), attribute("name", name),
             attribute("file", result.id.path), attribute("time", fixed(result.seconds, 3)),
             inside.empty() ? "/>\n" : cat(">\n", inside, "    </testcase>\n"));
}

void add_gates(Page& page, Results results) {
  std::vector<Page::Row> rows = {{"case", "device", "status", "rows", "metric", "value", "bounds"}};
  for (const CaseResult& result : results) {
    Page::Row start = {result.id.text(), result.id.device,
                       status_names[static_cast<int>(result.status)], cat(result.measures.rows)};
    for (const Measure& metric : result.measures.metrics) {
      rows.push_back(std::exchange(start, Page::Row(start.size())));
      rows.back().insert(rows.back().end(),
                         {metric.name, significant(metric.value, 6), metric.bounds});
    }
  }
  if (rows.size() > 1) page.table(rows);
}

/// A comment on GitHub has room for 65,536 characters.
void add_failures(Page& page, Results results) {
  constexpr std::int64_t most = 20;
  constexpr std::size_t longest = 2500;
  std::int64_t count = 0;
  for (const CaseResult& result : results) {
    if (result.status != Status::Failed || ++count > most) continue;
    std::string details = details_of(result, false);
    if (details.size() > longest)
      details = details.substr(0, details.rfind('\n', longest)).substr(0, longest) + "\n...";
    page.heading(cat("Failed: ", result.id.text(), " [", result.id.device, "]"));
    page.code(details);
  }
  if (count > most) page.paragraph(cat("Another ", count - most, " failed, which the log lists."));
}

}  // namespace

std::string summary_of(Results results) {
  const auto if_any = [&](Status status, std::string_view words) {
    return count_of(results, status) > 0 ? cat(", ", count_of(results, status), words) : "";
  };
  const auto in_vain = std::ranges::count_if(results, [](const CaseResult& result) {
    return result.is_rewritten && result.status == Status::Failed;
  });
  return cat(count_of(results, Status::Passed), " passed, ", count_of(results, Status::Failed),
             " failed", if_any(Status::KnownToFail, " known to fail"),
             if_any(Status::Updated, " updated"),
             in_vain > 0 ? cat(" (", in_vain, " of the failed updated too)") : "");
}

std::string to_text(const CaseResult& result, bool names_device, bool colours) {
  constexpr std::array labels = {"ok   ", "FAIL ", "known ", "updated "};
  const std::string line =
      cat(labels[static_cast<int>(result.status)], printable(result.id.text()),
          names_device ? cat(" [", result.id.device, "]") : "",
          result.measures.rows > 0 ? cat(" (", text_of(result.measures), ")") : "", "\n");
  return result.status == Status::Failed ? cat(line, details_of(result, colours), "\n") : line;
}

std::string to_json(Results results) {
  std::vector<JsonObject> cases;
  for (const CaseResult& result : results) {
    std::vector<JsonObject> failures;
    failures.reserve(result.failures.size());
    for (const CaseResult::Failure& failure : result.failures)
      failures.push_back(
          JsonObject().add("message", failure.message).add("report", failure.report));
    cases.push_back(JsonObject()
                        .add("file", result.id.path)
                        .add("name", result.id.name)
                        .add("device", result.id.device)
                        .add("status", status_names[static_cast<int>(result.status)])
                        .add("rewritten", result.is_rewritten)
                        .add("time_ms", std::round(result.seconds * 1e6) / 1e3)
                        .add("failures", failures)
                        .add("command", result.command));
    if (result.measures.rows > 0)
      cases.back().add("rows", result.measures.rows).add("metrics", json_of(result.measures));
  }
  JsonObject report;
  for (std::size_t i = 0; i < status_names.size(); ++i)
    report.add(status_names[i], count_of(results, static_cast<Status>(i)));
  return report.add("cases", cases).text() + "\n";
}

void write_report(Results results, const std::string& path) {
  Page page(path, "tsrun test: " + summary_of(results));
  add_gates(page, results);
  add_failures(page, results);
  for (const CaseResult& result : results) {
    for (const Measure& metric : result.measures.metrics) {
      const std::string subject = cat(result.id.text(), ": ", metric.name);
      page.plot(subject + ", by row", plot_by_row(metric.by_row));
      page.plot(cat(subject, ". The columns are the left side of ", metric.expression,
                    ", and the rows the right side."),
                plot_confusion(metric.confusion));
    }
  }
  page.write();
}

std::string annotations_for(const CaseResult& result) {
  std::string lines;
  for (const CaseResult::Failure& failure : result.failures) {
    if (result.status == Status::Failed)
      lines += github_annotation(failure.place.empty() ? result.id.path : failure.place,
                                 result.id.text(), failure.report);
  }
  return lines;
}

std::string to_junit(Results results) {
  std::string xml = cat("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites",
                        attribute("name", "tsrun"), totals_of(results), ">\n");
  // GitLab keeps only the first of equal names.
  std::map<std::string, int> uses;
  while (!results.empty()) {
    const std::string& path = results[0].id.path;
    const auto end = std::ranges::find_if(
        results, [&](const CaseResult& result) { return result.id.path != path; });
    const Results suite(results.begin(), end);
    xml += cat("  <testsuite", attribute("name", path), totals_of(suite),
               attribute("skipped", cat(count_of(suite, Status::KnownToFail))), ">\n");
    for (const CaseResult& result : suite) {
      const std::string name = cat(result.id.text(), " [", result.id.device, "]");
      const int use = ++uses[name];
      xml += test_case(result, use > 1 ? cat(name, " #", use) : name);
    }
    xml += "  </testsuite>\n";
    results = results.subspan(suite.size());
  }
  return xml + "</testsuites>\n";
}

}  // namespace tsrun

#include "tools/test/reports.h"

#include <array>
#include <cmath>
#include <map>

#include "io/text/json_writer.h"
#include "io/text/markup.h"

namespace tsrun {
namespace {

using Status = CaseResult::Status;
using Results = std::span<const CaseResult>;

constexpr std::size_t longest_message = 500;

std::int64_t count_of(Results results, Status status) {
  return std::ranges::count(results, status, &CaseResult::status);
}

/// "accuracy 0.97, area 0.99 over 1000 rows"
std::string text_of(const Measures& measures) {
  std::vector<std::string> parts;
  parts.reserve(measures.metrics.size());
  for (const auto& [name, value] : measures.metrics) parts.push_back(cat(printable(name), " ", significant(value, 6)));
  return cat(join(parts), " over ", counted(measures.rows, "row"));
}

/// As in tensors, what is not finite is text.
JsonObject json_of(const Measures& measures) {
  JsonObject metrics;
  for (const auto& [name, value] : measures.metrics) std::isfinite(value) ? metrics.add(name, value) : metrics.add(name, cat(value));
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
  const std::string line = cat(labels[static_cast<int>(result.status)], printable(result.id.text()),
                               names_device ? cat(" [", result.id.device, "]") : "", result.measures.rows > 0 ? cat(" (", text_of(result.measures), ")") : "", "\n");
  return result.status == Status::Failed ? cat(line, details_of(result, colours), "\n") : line;
}

std::string to_json(Results results) {
  constexpr std::array names = {"passed", "failed", "known_to_fail", "updated"};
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
                        .add("status", names[static_cast<int>(result.status)])
                        .add("rewritten", result.is_rewritten)
                        .add("time_ms", std::round(result.seconds * 1e6) / 1e3)
                        .add("failures", failures)
                        .add("command", result.command));
if (result.measures.rows > 0) cases.back().add("rows", result.measures.rows).add("metrics", json_of(result.measures));
  }
  JsonObject report;
  for (std::size_t i = 0; i < names.size(); ++i)
    report.add(names[i], count_of(results, static_cast<Status>(i)));
  return report.add("cases", cases).text() + "\n";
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

#include <cmath>

#include "core/embedded.h"
#include "io/text/markup.h"
#include "tools/profile/reports.h"

namespace tsrun {
namespace {

/// Users' text reaches the page only as JSON, from which the scripts make text nodes.
std::string page(const std::string& title, JsonObject data) {
  std::string json;
  for (const char c : data.add("title", title).text()) json += c == '<' ? "\\u003c" : cat(c);
  std::string scripts;
  for (const char* name : {"dom.js", "tables.js", "timeline.js", "plots.js", "graph.js", "page.js"})
    scripts += embedded_file(name);
  return cat("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n",
             R"(<meta name="viewport" content="width=device-width, initial-scale=1">)",
             "\n<link rel=\"icon\" href=\"data:,\">\n<title>", xml_text(printable(title)),
             " - tsrun</title>\n<style>\n", embedded_file("page.css"),
             "</style>\n</head>\n<body>\n<noscript>This report needs JavaScript.</noscript>\n",
             R"(<script type="application/json" id="data">)", json,
             "</script>\n<script>\n\"use strict\";\n", scripts, "</script>\n</body>\n</html>\n");
}

/// [what, start, milliseconds] for each, to a tenth of a microsecond.
std::vector<std::vector<double>> rows_of(const std::vector<Profiler::Event>& events) {
  const auto rounded = [](double milliseconds) { return std::round(milliseconds * 1e4) / 1e4; };
  std::vector<std::vector<double>> rows;
  rows.reserve(events.size());
  for (const auto& [what, time] : events)
    rows.push_back({static_cast<double>(what), rounded(time.start), rounded(time.milliseconds)});
  return rows;
}

/// What ties a step to the timeline and to other steps.
JsonObject links_of(const Profile::Step& step) {
  return JsonObject()
      .add("entry", step.entry)
      .add("plan", step.plan)
      .add("sources", step.outline.sources)
      .add("feeds", step.outline.feeds);
}

}  // namespace

std::string to_html(const Profile& profile) {
  return page(profile.title, json_of(profile)
                                 .add("stages", stage_names)
                                 .add("kernel_links", json_list(profile.kernels, links_of))
                                 .add("transfer_links", json_list(profile.transfers, links_of))
                                 .add("stays", rows_of(profile.stays))
                                 .add("calls", rows_of(profile.calls))
                                 .add("is_cut_short", profile.is_cut_short));
}

std::string to_html(const std::string& title, const Curves& curves) {
  return page(title, JsonObject().add("curves", json_of(curves)));
}

}  // namespace tsrun

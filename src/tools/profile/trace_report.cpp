#include <cmath>

#include "tools/profile/reports.h"

namespace tsrun {
namespace {

class Trace {
 public:
  explicit Trace(const std::string& title) { name("process_name", 0, "tsrun " + title); }

  void add(const std::string& track, const std::string& label, std::string_view category,
           Interval time, const JsonObject& details) {
    const auto [entry, is_new] = tracks_.try_emplace(track, Track{tracks_.size() + 1});
    if (is_new) name("thread_name", entry->second.number, track);
    // Viewers count in nanoseconds, and drop a slice that overlaps the one before by one of them.
    const double start = std::max(std::round(time.start * 1e6), entry->second.end + 1);
    const double length = std::max(std::floor(time.end() * 1e6) - start, 1.0);
    entry->second.end = start + length;
    events_.push_back(event(label, "X", entry->second.number)
                          .add("cat", category)
                          .add("ts", start / 1000)
                          .add("dur", length / 1000)
                          .add("args", details)
                          .text());
  }

  std::string text() const {
    return cat("{\"displayTimeUnit\": \"ms\", \"traceEvents\": [\n", join(events_, ",\n"),
               "\n]}\n");
  }

 private:
  struct Track {
    std::size_t number;
    double end = -1;
  };

  static JsonObject event(const std::string& label, std::string_view phase, std::size_t track) {
    return JsonObject().add("name", label).add("ph", phase).add("pid", 1).add("tid", track);
  }

  void name(const std::string& what, std::size_t track, const std::string& text) {
    events_.push_back(event(what, "M", track).add("args", JsonObject().add("name", text)).text());
  }

  std::map<std::string, Track> tracks_;
  std::vector<std::string> events_;
};

void add_call(const Profile::Step& step, Interval time, Trace& trace) {
  const StepOutline& outline = step.outline;
  JsonObject details;
  details.add("nodes", describe_nodes(outline)).add("shape", cat(outline.type));
  if (outline.kind == StepOutline::Kind::Transfer) {
    trace.add(cat(outline.from, " to ", outline.device), outline.nodes[0], "transfer", time,
              details.add("bytes", outline.type.bytes()));
  } else {
    trace.add(outline.device, cat(step.name, " ", outline.op), "kernel", time,
              details.add("flops", outline.work.flops).add("bytes", outline.work.bytes));
  }
}

}  // namespace

std::string to_trace(const Profile& profile) {
  std::map<int, const Profile::Step*> steps;
  for (const auto* list : {&profile.kernels, &profile.transfers}) {
    for (const Profile::Step& step : *list) steps[step.entry] = &step;
  }
  Trace trace(profile.title);
  for (const auto& [stage, time] : profile.stays)
    trace.add("stages", cat(stage_names[stage]), "stage", time, {});
  for (const auto& [entry, time] : profile.calls) add_call(*steps.at(entry), time, trace);
  return trace.text();
}

}  // namespace tsrun

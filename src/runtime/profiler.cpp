#include "runtime/profiler.h"

#include <cmath>
#include <utility>

namespace tsrun {

bool Profiler::is_full() const {
  constexpr std::size_t most_events = 20'000;
  return calls_.size() + stays_.size() >= most_events;
}

Stage Profiler::enter(Stage stage) {
  const double now = clock_milliseconds();
  const Interval stay{entered_, now - entered_};
  const int left = static_cast<int>(stage_);
  entered_ = now;
  totals_[left] += stay.milliseconds;
  if (!is_full() && !stays_.empty() && stays_.back().what == left) {
    stays_.back().time.milliseconds += stay.milliseconds;
  } else if (!is_full()) {
    stays_.push_back({left, stay});
  }
  return std::exchange(stage_, stage);
}

int Profiler::add_plan(std::vector<StepOutline> steps) {
  const auto first = static_cast<int>(entries_.size());
  for (StepOutline& step : steps) {
    for (int& source : step.sources) source += first;
    entries_.push_back({std::move(step), plans_});
  }
  ++plans_;
  return first;
}

int Profiler::transfer_entry(const std::string& node, const TensorType& type,
                             const std::string& from, const std::string& to) {
  const auto [entry, is_new] = transfers_.try_emplace({node, from, to}, entries_.size());
  if (is_new) {
    entries_.push_back({{.kind = StepOutline::Kind::Transfer,
                         .nodes = {node},
                         .type = type,
                         .device = to,
                         .from = from}});
  }
  return entry->second;
}

void Profiler::note_sizes(int entry, const Bindings& sizes, Work work) {
  StepOutline& step = entries_[entry].step;
  const double share = 1 / static_cast<double>(entries_[entry].calls);
  step.work = {std::lerp(step.work.flops, work.flops, share),
               std::lerp(step.work.bytes, work.bytes, share), work.operands};
  const TensorType type = sizes.estimate(step.open_type);
  if (entries_[entry].calls == 1 || type.count() > step.type.count()) step.type = type;
}

void Profiler::record(int entry, Interval time) {
  entries_[entry].milliseconds += time.milliseconds;
  if (entries_[entry].calls++ == 0) entries_[entry].first_start = time.start;
  if (!is_full()) calls_.push_back({entry, time});
}

}  // namespace tsrun

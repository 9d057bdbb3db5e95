#include "tools/train/monitor.h"

#include <bit>
#include <cmath>
#include <filesystem>

#include "core/error.h"

namespace tsrun {

std::string metric_key(const std::string& name, bool is_held_out) {
  const bool clashes =
      name == "epoch" || name == "step" || name == "seconds" || name.starts_with("eval_");
  return cat(is_held_out ? "eval_" : clashes ? "train_" : "", name);
}

Monitor::Monitor(MonitorOptions options, const std::vector<std::string>& metrics,
                 bool first_is_loss, bool has_held_out, const Checkpoint::Counters& restored)
    : options_(std::move(options)) {
  if (metrics.empty()) throw Error("there is no metric to monitor").hint("name one with --fetch");
  std::vector<std::string> keys;
  for (std::size_t i = 0; i < metrics.size() * (has_held_out ? 2 : 1); ++i)
    keys.push_back(metric_key(metrics[i % metrics.size()], i >= metrics.size()));
  if (options_.metric.empty()) options_.metric = keys[keys.size() - metrics.size()];
  index_ = std::ranges::find(keys, options_.metric) - keys.begin();
  if (index_ == keys.size()) {
    throw Error("there is no metric '", options_.metric, "' to monitor")
        .hint(!has_held_out && options_.metric.starts_with("eval_")
                  ? "held-out metrics need --eval-data"
                  : suggestion(options_.metric, keys, "--fetch adds others to"));
  }
  if (options_.mode.empty() && first_is_loss && index_ % metrics.size() == 0) options_.mode = "min";
  if (options_.mode.empty()) {
    throw Error("cannot tell whether a higher or a lower '", options_.metric, "' is better")
        .hint("add --monitor-mode max or --monitor-mode min");
  }
  restore(restored);
}

std::string Monitor::counter_name(std::string_view what) const {
  return cat(options_.mode, "/", options_.metric, "/", what);
}

void Monitor::restore(const Checkpoint::Counters& counters) {
  const auto counter = [&](std::string_view what) {
    const auto found = counters.find(counter_name(what));
    return found == counters.end() ? 0 : found->second;
  };
  mark_ = {std::bit_cast<double>(counter("mark")), counter("mark_epoch")};
  waited_ = counter("waited");
  // A best that no file holds must not keep a worse one from being saved.
  std::error_code ignored;
  if (options_.save_best.empty() || std::filesystem::exists(options_.save_best, ignored))
    best_ = {std::bit_cast<double>(counter("best")), counter("best_epoch")};
}

void Monitor::add_counters(Checkpoint::Counters& counters) const {
  counters.insert({{counter_name("best"), std::bit_cast<std::int64_t>(best_.value)},
                   {counter_name("best_epoch"), best_.epoch},
                   {counter_name("mark"), std::bit_cast<std::int64_t>(mark_.value)},
                   {counter_name("mark_epoch"), mark_.epoch},
                   {counter_name("waited"), waited_}});
}

double Monitor::value_in(const Metrics& training, const Metrics& held_out) const {
  return (index_ < training.size() ? training[index_] : held_out[index_ - training.size()]).second;
}

bool Monitor::beats(double value, const Record& record, double margin) const {
  if (record.epoch == 0) return !std::isnan(value);
  return options_.mode == "max" ? value > record.value + margin : value < record.value - margin;
}

bool Monitor::note(Record record, bool is_whole_epoch) {
  if (is_whole_epoch) {
    const bool improves = beats(record.value, mark_, options_.min_delta);
    if (improves) mark_ = record;
    waited_ = improves ? 0 : waited_ + 1;
  }
  const bool is_best = beats(record.value, best_, 0);
  if (is_best) best_ = record;
  return is_best;
}

}  // namespace tsrun

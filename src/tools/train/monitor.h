#pragma once

#include "tools/train/averages.h"

namespace tsrun {

/// What a metric is called in reports.
std::string metric_key(const std::string& name, bool is_held_out);

struct MonitorOptions {
  std::string
      metric;        ///< As reports call it. Empty for the first, on held-out data if there is any.
  std::string mode;  ///< "min" or "max". It may be empty for the loss.
  std::int64_t patience = 0;  ///< 0 never stops.
  double min_delta = 0;
  std::string save_best;

  bool is_wanted() const { return !metric.empty() || patience > 0 || !save_best.empty(); }
};

/// Follows one metric from epoch to epoch, to keep the best checkpoint and to stop early.
class Monitor {
 public:
  struct Record {
    double value = 0;
    std::int64_t epoch = 0;  ///< 0 if there is none yet.
  };

  /// Throws unless the options name one of the `metrics`, and tell which way is better. It goes on
  /// from the `restored` counters if they are for the same metric.
  Monitor(MonitorOptions options, const std::vector<std::string>& metrics, bool first_is_loss,
          bool has_held_out, const Checkpoint::Counters& restored);

  const MonitorOptions& options() const { return options_; }
  const Record& best() const { return best_; }
  bool is_out_of_patience() const { return options_.patience > 0 && waited_ >= options_.patience; }

  double value_in(const Metrics& training, const Metrics& held_out) const;
  /// Gives whether it is the best so far. An epoch that was cut short may be that, but does not
  /// count for the patience, so that a run that goes on from there stops where an unbroken one
  /// does.
  bool note(Record record, bool is_whole_epoch);
  void add_counters(Checkpoint::Counters& counters) const;

 private:
  void restore(const Checkpoint::Counters& counters);
  bool beats(double value, const Record& record, double margin) const;
  std::string counter_name(std::string_view what) const;

  MonitorOptions options_;
  std::size_t index_ = 0;  ///< Among the metrics of training, and then those of held-out data.
  Record best_;
  Record mark_;              ///< The last that was an improvement by `min_delta`.
  std::int64_t waited_ = 0;  ///< Epochs since then.
};

}  // namespace tsrun

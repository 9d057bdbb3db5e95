#pragma once

#include "core/stopwatch.h"
#include "tools/train/averages.h"
#include "tools/train/dataset.h"
#include "tools/train/monitor.h"

namespace tsrun {

class Ranks;

struct TrainingOptions {
  Fetch step;
  std::vector<Fetch> metrics;  ///< The first is the loss, which must stay finite.
  std::vector<Feed> feeds;
  std::vector<Feed> eval_feeds;  ///< In addition to `feeds`.
  std::int64_t epochs = 1;       ///< 0 is as many as `most_steps` takes.
  std::int64_t batch_size = 32;
  bool needs_full_batches = false;  ///< The model fixes the number of rows.
  bool shuffles = true;
  std::int64_t most_steps = 0;  ///< 0 is no limit.
  std::string save;
  std::int64_t save_every = 0;
  Checkpoint::Columns columns;  ///< To save with the variables.
  MonitorOptions monitor;
  bool has_loss = false;  ///< Whether the first metric is what the step minimizes.
  /// Those that take the same steps as this one, if any.
  Ranks* ranks = nullptr;
};

/// Where training stands. With the variables, the step and the seed, it is all that a run needs to
/// go on as if it had never stopped.
struct TrainingPosition {
  std::int64_t epoch = 0;  ///< How many are complete.
  std::int64_t row = 0;    ///< How many of the next one are.
  std::int64_t steps = 0;
};

class TrainingObserver {
 public:
  virtual ~TrainingObserver() = default;
  using Loss = Averages::Loss;
  /// Gives whether to go on.
  virtual bool after_step(const TrainingPosition& position, std::optional<Loss> loss) = 0;
  /// Also for an epoch that the limit on steps cuts short.
  virtual void after_epoch(std::int64_t epoch, std::int64_t steps, const Metrics& training,
                           const Metrics& held_out) = 0;
};

class Trainer {
 public:
  /// It starts where the session's checkpoint stopped, if that came from training. Throws if that
  /// leaves nothing to do, unless the checkpoint is the result of this very training.
  Trainer(const Graph& graph, Session& session, const Dataset& data, const Dataset& held_out,
          TrainingOptions options);

  const TrainingPosition& position() const { return position_; }
  std::int64_t epochs() const { return options_.epochs; }
  bool is_done() const;
  const std::optional<Monitor>& monitor() const { return monitor_; }
  std::int64_t rows_per_epoch() const;
  /// The plan of a full batch.
  const Plan& plan();

  /// Trains and saves. Gives false if the observer stopped it.
  bool run(TrainingObserver& observer);

 private:
  std::int64_t epochs_for_steps() const;
  std::int64_t fingerprint();
  void require_finished_run();
  void check_ranks_agree() const;
  bool run_epoch(TrainingObserver& observer);
  void end_epoch(std::int64_t epoch, TrainingObserver& observer);
  bool is_evaluated() const { return !held_out_.empty() || !options_.eval_feeds.empty(); }
  Ints held_out_batch(std::int64_t first) const;
  Metrics evaluate();
  void check_loss() const;
  void check_variables(const std::vector<NamedTensor>& variables) const;
  Error diverged(const std::string& what) const;
  void save();
  void write(const std::string& path);

  const Graph& graph_;
  Session& session_;
  const Dataset& data_;
  const Dataset& held_out_;
  TrainingOptions options_;
  std::vector<Fetch> fetches_;
  std::vector<Feed> feeds_;
  std::vector<Feed> eval_feeds_;
  TrainingPosition position_;
  Averages averages_;  ///< Of the epoch that has begun.
  std::optional<Monitor> monitor_;
  std::optional<std::int64_t> saved_steps_;
  std::optional<std::int64_t> fingerprint_;
  Stopwatch since_saving_;
};

}  // namespace tsrun

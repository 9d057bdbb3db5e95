#pragma once

#include <list>
#include <set>

#include "core/abort.h"
#include "frontend/lowering.h"
#include "runtime/feeds.h"
#include "runtime/fetches.h"
#include "runtime/plan.h"
#include "runtime/variables.h"
#include "transforms/precision.h"

namespace tsrun {

struct SessionOptions {
  PlacementOptions placement;
  bool optimize = true;
  /// Replaces the seed of the checkpoint, which replaces the model's.
  std::optional<std::int64_t> seed;
  /// A checkpoint to take the variables from.
  std::string restore;
  /// Takes only the weights from it: not the optimizers' state, the step or the seed.
  bool starts_afresh = false;
  /// Where the variables will be written, if anywhere.
  std::string save;
  /// The paths to which the model's own ops may write.
  std::set<std::string> writable;
  /// Takes what the model prints.
  std::function<void(std::string_view)> print;
  /// Hears of each device that the model names and this machine lacks.
  std::function<void(const DeviceRequest&)> on_absent_device;
  /// Hears why `auto` leaves a GPU for the CPU.
  std::function<void(const Error&)> on_failed_device;
  /// Sees each new plan before it first runs.
  std::function<void(Plan&)> on_new_plan;
  Precision precision = Precision::AsWritten;
  /// Gives the program to plan in place of the one that was lowered for these feeds.
  std::function<Program(const Program&, const std::vector<FeedType>&)> rewrite;
  /// Takes the times of the plans. Shape arithmetic and initial values count as compiling.
  Profiler* profiler = nullptr;
  Inspection inspection;
};

/// Runs one graph, and keeps the plans that it makes for the fetches and feed shapes it has seen.
class Session {
 public:
  /// A plan for one set of fetches, with a name for each of its outputs.
  struct Prepared {
    std::unique_ptr<Plan> plan;
    std::vector<std::string> names;
  };

  /// The graph and the devices must outlive the session.
  Session(const Graph& graph, DeviceCatalog& devices, SessionOptions options = {});

  /// The plan for these fetches, already fed. Valid until the next call.
  Prepared& prepare(const std::vector<Feed>& feeds, const std::vector<Fetch>& fetches);

  /// Computes what was prepared last. The assignments take effect only if nothing fails.
  /// `meanwhile` is the host's work while a device is busy. It may replace the feeds.
  std::vector<NamedTensor> complete(const std::function<void()>& meanwhile = {});
  /// Prepares and completes.
  std::vector<NamedTensor> run(const std::vector<Feed>& feeds, const std::vector<Fetch>& fetches);

  /// The same, but it changes no variable.
  std::vector<NamedTensor> evaluate(const std::vector<Feed>& feeds,
                                    const std::vector<Fetch>& fetches);

  /// For whoever runs plans itself: whether new plans may succeed where one has failed so. Under
  /// `auto` they will then be for the CPU.
  bool recovers_from(const Abort& abort);

  /// The number of the next run, on which random values depend.
  std::int64_t step() const { return step_; }
  void set_step(std::int64_t step) { step_ = step; }
  /// See Services.
  void set_splits_batches(bool splits) { splits_batches_ = splits; }
  std::int64_t seed() const { return seed_; }
  /// Those of the checkpoint that it started from.
  const Checkpoint::Counters& restored_counters() const { return restored_counters_; }
  const Checkpoint::Columns& restored_columns() const { return restored_columns_; }
  /// The step and the seed, for a checkpoint.
  Checkpoint::Counters counters() const { return {{"step", step_}, {"seed", seed_}}; }
  /// All that have a value. An initial value that no run has needed yet may depend on the feeds.
  std::vector<NamedTensor> variables(const std::vector<Feed>& feeds = {});

  /// The port and type of each feed.
  std::vector<FeedType> types_of(const std::vector<Feed>& feeds);

  /// The plans whose values the plan prepared last was lowered for, such as a fed shape. They are
  /// already fed, and each run computes them before its own.
  std::vector<Plan*> guard_plans() const;
  /// A plan for a rewritten program, which the session does not keep.
  std::unique_ptr<Plan> plan_apart(Program program);
  /// Gives such a plan these feeds, the variables, and `steps` in place of the step.
  void feed(Plan& plan, const std::vector<Feed>& feeds, const Tensor& steps);

  Profiler* profiler() const { return options_.profiler; }
  std::size_t cached_plans() const { return cache_.size(); }

 private:
  /// A value that lowering read from the feeds, such as a shape. What follows holds only for that
  /// value.
  struct Guard {
    std::shared_ptr<Plan> plan;
    Tensor value;
  };
  struct Entry {
    std::vector<FeedType> feeds;
    std::vector<Fetch> fetches;
    std::vector<Guard> guards;
    Prepared prepared;
    bool has_run = false;
  };
  class Run;

  void restore(const std::string& path);
  Prepared& find_or_make(const std::vector<Feed>& feeds, const std::vector<Fetch>& fetches);
  std::vector<NamedTensor> compute(const std::function<void()>& meanwhile);
  std::vector<NamedTensor> compute_first_time(const std::vector<Feed>& feeds);
  FeedType type_of(Port port, const Literal& value);
  std::unique_ptr<Plan> make_plan(Program program);
  Entry make_entry(Run& run, const std::vector<Fetch>& fetches);
  Environment environment_for(Run& run);
  VariableStore::Initialiser initialiser_for(Run& run);

  const Graph& graph_;
  DeviceCatalog& devices_;
  SessionOptions options_;
  VariableStore variables_;
  Checkpoint::Counters restored_counters_;
  Checkpoint::Columns restored_columns_;
  std::int64_t seed_;
  std::int64_t step_ = 0;
  Recycler step_memory_;
  bool is_cache_stale_ = false;
  bool is_restored_ = false;
  bool keeps_assignments_ = true;
  bool splits_batches_ = false;
  std::list<Entry> cache_;  ///< The one used last comes first.
  /// Kept until a new plan has run on a GPU that `auto` chose, in case the CPU must take over.
  std::optional<std::vector<Feed>> trial_feeds_;
  std::map<Port, std::optional<DType>> inferred_dtypes_;
};

}  // namespace tsrun

#pragma once

#include <list>
#include <set>
#include <unordered_set>

#include "core/abort.h"
#include "frontend/lowering.h"
#include "runtime/feeds.h"
#include "runtime/fetches.h"
#include "runtime/lowered.h"
#include "runtime/open_axes.h"
#include "runtime/plan.h"
#include "runtime/variables.h"
#include "transforms/precision.h"

namespace tsrun {

class OwnedInitials;

/// Which sizes a session lowers as symbols.
enum class OpenSizes : std::uint8_t {
  None,      ///< For a tool that looks at the plans, and wants numbers in them.
  OfData,    ///< Those that depend on data, or grow in a loop.
  Changing,  ///< Also those of the feeds, once they have changed.
  All,       ///< Also every size of every feed, to test all of that.
};

struct SessionOptions {
  PlacementOptions placement;
  bool optimize = true;
  OpenSizes open_sizes =
      std::getenv("TSRUN_OPEN_SIZES") != nullptr ? OpenSizes::All : OpenSizes::Changing;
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
  /// Hears of each run. If it is a trial of a GPU, the CPU may have to start it again.
  std::function<void(bool is_trial)> on_run;
  /// Sees each new plan before it first runs.
  std::function<void(Plan&)> on_new_plan;
  Precision precision = Precision::AsWritten;
  /// Gives the program to plan in place of the one that was lowered for these feeds.
  std::function<Program(const Program&, const std::vector<FeedType>&)> rewrite;
  /// Takes the times of the plans. Shape arithmetic and initial values count as compiling.
  Profiler* profiler = nullptr;
  Inspection inspection;
};

/// Runs one graph. It has the variables, the plans that it has made, and their workspace.
class Session {
 public:
  /// The graph and the context must outlive the session.
  Session(const Graph& graph, Context& context, SessionOptions options = {});
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// Finds or makes the plan for these fetches, and feeds it. The result is valid until the next
  /// call.
  const Lowered& prepare(const std::vector<Feed>& feeds, const std::vector<Fetch>& fetches);
  /// Computes what was prepared last. The assignments take effect only if nothing fails.
  /// `meanwhile` is the host's work while a device is busy. It may replace the feeds.
  std::vector<NamedTensor> complete(const std::function<void()>& meanwhile = {});
  /// Prepares and completes.
  std::vector<NamedTensor> run(const std::vector<Feed>& feeds, const std::vector<Fetch>& fetches);
  /// The same, but it changes no variable.
  std::vector<NamedTensor> evaluate(const std::vector<Feed>& feeds,
                                    const std::vector<Fetch>& fetches);
  /// The same for what was prepared last.
  void rehearse();
  /// Computes what was rehearsed once more, and waits for it, but fetches and assigns nothing.
  void repeat();
  /// What was prepared last, or what has taken its place while it was completed.
  const Lowered& current() const { return cache_.front(); }
  /// Its plans in the order in which they run: those of its guards, and then its own.
  std::vector<Plan*> current_plans() const;

  // session_rows.cpp: many rows at once. The feeds of a row start at `first_of_row`.

  /// The program for these feeds, without a plan.
  const Program& program_for(const std::vector<Feed>& feeds, const std::vector<Fetch>& fetches);
  /// The bytes of the largest value, for the feeds of one row. Empty if rows cannot be computed
  /// together.
  std::optional<std::size_t> row_bytes(const std::vector<Feed>& feeds,
                                       const std::vector<Fetch>& fetches, std::size_t first_of_row);
  /// Where they can: computes as many as there are `steps`. The feeds from `first_of_row` on, and
  /// the results, have a first axis for them. Nothing is assigned. Empty if a size in some row is
  /// not as lowering assumed.
  std::optional<std::vector<NamedTensor>> run_rows(const std::vector<Feed>& feeds,
                                                   const std::vector<Fetch>& fetches,
                                                   std::size_t first_of_row, const Tensor& steps);
  /// Says that an axis of a feed will change, so that no plan is made for its first size alone.
  void expect_change(const Feed& feed, std::size_t axis);

  /// Whether new plans may succeed where one has failed so. Under `auto` they will then be for the
  /// CPU.
  bool recovers_from(const Abort& abort);

  const DeviceCatalog& devices() const { return context_.devices; }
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

  /// Stops the reports of the times of steps, or takes them up again.
  void pause_profiling(bool is_paused) {
    if (profiler() != nullptr) profiler()->pause(is_paused);
  }
  Profiler* profiler() const { return options_.profiler; }
  /// How often it has lowered the graph, and how many of the results it keeps.
  std::size_t lowerings() const { return lowerings_; }
  std::size_t cached_plans() const { return cache_.size(); }

 private:
  class Run;
  /// What keeps a lowering from giving all that is fetched.
  struct Shortcomings {
    std::vector<Error> errors;
    bool lacks_result = false;
  };

  void restore(const std::string& path);

  // session_lowering.cpp
  Lowered& find_or_lower(Run& run, const std::vector<Fetch>& fetches, bool needs_numbers);
  Lowered* find(Run& run, const std::vector<Fetch>& fetches, bool needs_numbers);
  Signature open_signature(const std::vector<FeedType>& feeds, const std::vector<Fetch>& fetches);
  std::optional<Lowered> lower(Run& run, Signature signature);
  Shortcomings lower_fetches(Run& run, Builder& builder, Lowered& lowered);
  std::optional<Tensor> read(Run& run, Builder& builder, Program part, std::size_t& reads);
  std::unique_ptr<Plan> make_plan(Program program);
  Environment environment_for(Run& run);
  OwnedInitials& owned_initials(Run& run);
  VariableStore::Initialiser initialiser_for(Run& run);

  void prepare_once(const std::vector<Feed>& feeds, const std::vector<Fetch>& fetches,
                    bool needs_numbers);
  void prepare_again(const std::vector<Feed>& feeds, const std::vector<Fetch>& fetches,
                     bool needs_numbers);
  std::optional<std::vector<NamedTensor>> compute(const std::function<void()>& meanwhile);
  void assign_kept();
  Lowered::ForRows& for_rows(Run& run, const std::vector<Fetch>& fetches, std::size_t first_of_row);
  int& credit_of(const std::vector<Fetch>& fetches);
  void print(std::string_view line);
  FeedType type_of(Port port, const Literal& value);

  const Graph& graph_;
  Context& context_;
  SessionOptions options_;
  VariableStore variables_;
  Checkpoint::Counters restored_counters_;
  Checkpoint::Columns restored_columns_;
  std::int64_t seed_;
  std::int64_t step_ = 0;
  Recycler step_memory_;
  bool is_cache_stale_ = false;
  bool is_restored_ = false;
  bool has_completed_ = false;  ///< Whether earlier runs hold memory in plans and the workspace.
  bool keeps_assignments_ = true;
  bool splits_batches_ = false;
  Workspace workspace_;
  OpenAxes open_axes_;
  bool opens_fed_values_ = false;  ///< Whether a value that was read from a feed has changed.
  std::list<Lowered> cache_;       ///< The one used last comes first.
  std::size_t lowerings_ = 0;
  /// Kept while the run may have to be made again: with numbers, if a check fails; or on the CPU,
  /// if a new plan fails on a GPU that `auto` chose.
  std::optional<std::vector<Feed>> pending_feeds_;
  std::unordered_multiset<std::size_t>
      printed_;  ///< Hashes of its lines, which must not come twice.
  bool is_second_try_ = false;
  /// For some fetches: how much more often symbols may turn out not to serve, before none are
  /// tried.
  std::vector<std::pair<std::vector<Fetch>, int>> credits_;

  std::map<Port, std::optional<DType>> inferred_dtypes_;
};

}  // namespace tsrun

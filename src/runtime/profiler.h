#pragma once

#include <array>
#include <map>

#include "core/stopwatch.h"
#include "runtime/plan_outline.h"

namespace tsrun {

/// What the process is busy with. It is always in exactly one, so their times add up.
enum class Stage : std::uint8_t { Load, Compile, Transfer, Run, Write };

inline constexpr std::array<std::string_view, 5> stage_names = {"load", "compile", "transfer",
                                                                "run", "write"};

/// Collects the times of one command, over all its plans and runs. It is for one thread.
class Profiler {
 public:
  struct Entry {
    StepOutline step;  ///< Its sources are numbers of entries.
    int plan = -1;
    double milliseconds = 0;
    std::int64_t calls = 0;
    double first_start = 0;
  };
  /// One call of an entry, or one stay in a stage.
  struct Event {
    int what;
    Interval time;
  };

  /// Counts the time until its end towards a stage. Without a profiler it does nothing.
  class Scope {
   public:
    Scope(Profiler* profiler, Stage stage)
        : profiler_(profiler), outer_(profiler != nullptr ? profiler->enter(stage) : stage) {}
    ~Scope() {
      if (profiler_ != nullptr) profiler_->enter(outer_);
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    Profiler* profiler_;
    Stage outer_;
  };

  /// Gives the stage that it was in. The first is Load.
  Stage enter(Stage stage);

  /// Adds an entry for each step, and gives the number of the first.
  int add_plan(std::vector<StepOutline> steps);
  /// The entry for a transfer that belongs to no plan.
  int transfer_entry(const std::string& node, const TensorType& type, const std::string& from,
                     const std::string& to);
  /// While it is paused, plans do not report their steps.
  void pause(bool is_paused) { is_paused_ = is_paused; }
  bool is_paused() const { return is_paused_; }
  void record(int entry, Interval time);
  /// After that, for a step whose sizes may change: its work is the mean over its calls, and its
  /// type that of the last.
  void note_sizes(int entry, const Bindings& sizes, Work work);

  double start() const { return start_; }
  /// Up to the last change of stage.
  const std::array<double, stage_names.size()>& stage_milliseconds() const { return totals_; }
  const std::vector<Entry>& entries() const { return entries_; }

  // The timeline ends once it is full. The totals go on.
  const std::vector<Event>& calls() const { return calls_; }
  const std::vector<Event>& stays() const { return stays_; }
  bool is_full() const;

 private:
  double start_ = clock_milliseconds();
  double entered_ = start_;
  Stage stage_ = Stage::Load;
  std::array<double, stage_names.size()> totals_{};
  int plans_ = 0;
  bool is_paused_ = false;
  std::vector<Entry> entries_;
  std::map<std::array<std::string, 3>, int> transfers_;
  std::vector<Event> calls_;
  std::vector<Event> stays_;
};

}  // namespace tsrun

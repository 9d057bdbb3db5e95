#pragma once

#include <functional>
#include <map>

#include "runtime/placement.h"
#include "runtime/plan_launches.h"
#include "runtime/plan_memory.h"
#include "runtime/profiler.h"
#include "runtime/undo.h"
#include "schedule/fusion.h"
#include "schedule/schedule.h"

namespace tsrun {

class LoopRunner;

/// The elements of a tensor, wherever they are. Nothing writes to them while they are held.
struct Stored {
  int device = host_device;
  DeviceMemory memory;
};

/// A program that is fused and compiled, for any values of its symbols. Running it is a walk over
/// flat arrays.
class Plan {
 public:
  /// The memory of an input. If it has a capacity, it is donated: the plan may write to it.
  using InputSource = std::function<Block(const prim::Input&, int device)>;

  /// Sees values as they are stored, which leaves the kernels as they are. Not within loops.
  struct Probe {
    std::function<bool(ValueId)> wants;
    /// May give a tensor of the same type, for the later steps to use instead.
    std::function<std::optional<Tensor>(ValueId, const Tensor&)> see;
  };

  /// Without a workspace it has one of its own.
  Plan(Program program, Placement placement, Context& context, const FusionOptions& options,
       Workspace* workspace = nullptr);
  ~Plan();
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  /// Puts the inputs where they are needed, and binds the symbols that are given from outside. The
  /// first call also computes the constants.
  void feed(const InputSource& source, const Bindings& sizes = {});
  /// Starts one evaluation. False if a check finds that a size is not as lowering assumed: nothing
  /// more runs, and there are no outputs. That is no error yet. Lowering for the numbers at hand
  /// gives the result, or else tells what is wrong.
  [[nodiscard]] bool compute();
  /// Has the devices start, before the host turns to something else.
  void flush() {
    for (const int device : devices_in_use_) devices_[device].flush();
  }
  /// Waits for the devices.
  void finish();
  /// The outputs of the last evaluation. Later ones leave them alone.
  std::vector<Tensor> fetch();
  /// The same for a value that the program keeps on a device.
  Stored kept(std::size_t index) const;
  /// Its block, which may have room to grow.
  const Block& kept_block(std::size_t index) const { return memory_[schedule_.kept[index]]; }

  /// Whether nothing else has the memory of that value, so that a later run may write to it.
  bool is_kept_alone(std::size_t index) const;
  /// The variables whose memory it hands on as it is: as a result, or to another variable.
  std::vector<std::size_t> shared_variables() const;
  /// Takes back what the last evaluation wrote to variables in place.
  void undo();

  /// Feeds, computes and fetches. Empty if a check fails.
  std::optional<std::vector<Tensor>> run(const InputSource& source, const Bindings& sizes = {});

  /// Like compute(), but for one trip of a loop: strings that earlier trips made stay alive.
  [[nodiscard]] bool compute_trip();

  const Program& program() const { return program_; }
  const Placement& placement() const { return placement_; }
  const Schedule& schedule() const { return schedule_; }
  /// Those that it was fed, and those that its last evaluation bound.
  const Bindings& sizes() const { return sizes_; }
  /// Whether compute() can give false.
  bool has_checks() const { return has_checks_; }
  std::string device_name(int device) const { return devices_[device].spec(); }
  /// The plans of the bodies of its loops.
  std::vector<const Plan*> bodies() const;

  void set_probe(Probe probe) { probe_ = std::move(probe); }

  /// Reports the times of its steps from now on. The devices must be profiling.
  void set_profiler(Profiler& profiler);

 private:
  void make_room();
  void set_up();

  // These give false once a check has failed. Only Phase::Compute has checks.
  bool run_phase(Phase phase);
  bool guarded(const std::function<bool()>& action);
  bool run_with_needs(int index);
  bool run_step(int index);
  bool control(int index, std::byte* output);

  void show_to_probe(int index);
  void bind_chosen_side(const Schedule::Step& step);
  void launch(int index, const PlanLaunches::Step& sized);
  void save_for_undo(int index);
  void transfer(int index, std::size_t bytes);
  std::optional<std::int64_t> run_loop(const Schedule::Step& step);
  void call_host(const Schedule::Step& step, const prim::Host& call, std::byte* output);
  void forget_texts();
  void collect_timings();
  void record(int index, Interval time);
  int worker_of(const Schedule::Step& step) const;

  Program program_;
  Placement placement_;
  DeviceCatalog& devices_;
  Schedule schedule_;
  Workspace own_workspace_;
  PlanMemory memory_;
  PlanLaunches launches_;
  Bindings sizes_;
  bool has_checks_ = false;
  std::vector<int> devices_in_use_;
  std::map<ValueId, std::unique_ptr<LoopRunner>> loops_;
  std::map<int, Undo> undos_;     ///< By step.
  std::vector<int> overwritten_;  ///< The steps that have written to a variable.
  std::vector<std::byte*> arguments_;
  std::vector<std::pair<Phase, Tensor>> texts_;  ///< Keeps alive the strings that host calls made.

  std::int64_t evaluation_ = 0;
  std::vector<std::int64_t> last_run_;  ///< For each lazy step, the evaluation that last ran it.
  std::vector<std::pair<int, std::size_t>>
      waiting_;  ///< Steps, and how many of their needs are met.

  Probe probe_;
  Profiler* profiler_ = nullptr;
  int first_entry_ = 0;  ///< The profiler's number for the first step.

  /// A launch whose time its device still holds.
  struct Untimed {
    int step;
    bool continues = false;  ///< The next one is of the same step.
  };
  std::vector<Untimed> untimed_;
  bool is_set_up_ = false;
};

/// Runs a program without inputs once, on the CPU.
std::vector<Tensor> run_on_host(Program program, Context& context);

/// The same for the first output alone, as checking and type inference ask for it.
std::function<Tensor(Program)> host_evaluator(Context& context);

}  // namespace tsrun

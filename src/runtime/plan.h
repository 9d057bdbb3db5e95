#pragma once

#include <functional>
#include <map>

#include "runtime/placement.h"
#include "runtime/profiler.h"
#include "runtime/recycler.h"
#include "schedule/fusion.h"
#include "schedule/schedule.h"

namespace tsrun {

class LoopRunner;

/// The elements of a tensor, wherever they are. Nothing writes to them while they are held.
struct Stored {
  int device = host_device;
  DeviceMemory memory;
};

/// A program that is fused, compiled and given memory. Running it is a walk over flat arrays.
class Plan {
 public:
  /// Gives the memory of an input on that device.
  using InputSource = std::function<DeviceMemory(const prim::Input&, int device)>;

  /// Sees values as they are stored, which leaves the kernels as they are. Not within loops.
  struct Probe {
    std::function<bool(ValueId)> wants;
    /// May give a tensor of the same type, for the later steps to use instead.
    std::function<std::optional<Tensor>(ValueId, const Tensor&)> see;
  };

  Plan(Program program, Placement placement, DeviceCatalog& devices, const FusionOptions& options);
  ~Plan();
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  /// Puts the inputs where they are needed. The first call also computes the constants.
  void feed(const InputSource& source);
  /// Starts one evaluation.
  void compute();
  /// Waits for the devices.
  void finish();
  /// The outputs of the last evaluation. Later ones leave them alone.
  std::vector<Tensor> fetch();
  /// The same for a value that the program keeps on a device.
  Stored kept(std::size_t index) const;

  /// Feeds, computes and fetches.
  std::vector<Tensor> run(const InputSource& source);

  /// Like compute(), but for one trip of a loop: strings that earlier trips made stay alive.
  void compute_trip();

  const Program& program() const { return program_; }
  const Placement& placement() const { return placement_; }
  const Schedule& schedule() const { return schedule_; }
  std::string device_name(int device) const { return devices_[device].spec(); }
  /// The plans of the bodies of its loops.
  std::vector<const Plan*> bodies() const;

  void set_probe(Probe probe) { probe_ = std::move(probe); }

  /// Reports the times of its steps from now on. The devices must be profiling.
  void set_profiler(Profiler& profiler);
  /// Stops those reports, or takes them up again.
  void pause_profiling(bool is_paused);

 private:
  /// A buffer whose contents outlive a run.
  struct Handed {
    int buffer;
    Recycler recycler;
  };

  void compile(bool fuse);
  void allocate();
  void run_phase(Phase phase);
  void run_with_needs(int index);
  void run_step(int index);
  void show_to_probe(int index);
  void transfer(int index);
  void control(int index);
  std::int64_t run_loop(ValueId loop, const std::vector<DeviceMemory>& inputs);
  void call_host(const Schedule::Step& step, const HostCall& call);
  void forget_texts();
  void collect_timings();
  void record(int index, Interval time);
  int worker_of(const Schedule::Step& step) const;

  Program program_;
  Placement placement_;
  DeviceCatalog& devices_;
  Schedule schedule_;
  std::vector<int> devices_in_use_;
  std::vector<std::unique_ptr<Launch>> launches_;  ///< For each kernel.
  std::map<ValueId, std::unique_ptr<LoopRunner>> loops_;
  std::vector<DeviceMemory> memory_;  ///< For each buffer.
  std::vector<int> fed_buffers_;
  std::vector<Handed> handed_;
  std::vector<std::byte*> arguments_;
  std::vector<std::pair<Phase, Tensor>> texts_;  ///< Keeps alive the strings that host calls made.

  std::int64_t evaluation_ = 0;
  std::vector<std::int64_t> last_run_;  ///< For each lazy step, the evaluation that last ran it.
  std::vector<std::pair<int, std::size_t>>
      waiting_;  ///< Steps, and how many of their needs are met.

  Probe probe_;
  Profiler* profiler_ = nullptr;
  int first_entry_ = 0;  ///< The profiler's number for the first step.
  bool is_paused_ = false;
  std::vector<int> untimed_;  ///< The launches whose times the devices still hold.
  bool is_set_up_ = false;
};

/// Runs a program without inputs once, on the CPU.
std::vector<Tensor> run_on_host(Program program, DeviceCatalog& devices);

/// The same for the first output alone, as checking and type inference ask for it.
std::function<Tensor(Program)> host_evaluator(DeviceCatalog& devices);

}  // namespace tsrun

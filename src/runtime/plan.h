#pragma once

#include <functional>

#include "compile/fusion.h"
#include "compile/schedule.h"
#include "runtime/placement.h"

namespace tsrun {

/// A program that is fused, compiled and given memory. Running it is a walk over flat arrays.
class Plan {
 public:
  /// Gives the feed of that number, in its input's dtype.
  using FeedSource = std::function<Tensor(std::size_t index)>;

  struct Timing {
    double milliseconds = 0;
    std::int64_t calls = 0;
  };

  Plan(Program program, Placement placement, DeviceCatalog& devices, const FusionOptions& options);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  /// Puts the feeds where they are needed. The first call also computes the constants.
  void feed(const FeedSource& source);
  /// Starts one evaluation.
  void compute();
  /// Waits for the devices.
  void finish();
  /// The outputs of the last evaluation. Later ones leave them alone.
  std::vector<Tensor> fetch();

  /// All of the above, once.
  std::vector<Tensor> run(const FeedSource& source);

  const Program& program() const { return program_; }
  const Placement& placement() const { return placement_; }
  const Schedule& schedule() const { return schedule_; }
  std::string device_name(int device) const { return devices_[device].spec(); }

  /// For each step, if the devices are profiling.
  const std::vector<Timing>& timings() const { return timings_; }
  void forget_timings(Phase phase);

 private:
  void compile();
  void allocate(int buffer);
  void run_phase(Phase phase);
  void run_step(std::size_t index);
  void collect_timings(std::size_t begin, std::size_t end);
  int worker_of(const Schedule::Step& step) const;

  Program program_;
  Placement placement_;
  DeviceCatalog& devices_;
  Schedule schedule_;
  std::vector<int> devices_in_use_;
  std::vector<std::unique_ptr<Launch>> launches_;  ///< For each kernel.
  std::vector<DeviceMemory> memory_;               ///< For each buffer.
  std::vector<int> fed_buffers_;
  std::vector<std::byte*> arguments_;
  std::vector<Timing> timings_;
  bool is_set_up_ = false;
};

/// Runs a program once, on the CPU.
std::vector<Tensor> run_on_host(Program program, DeviceCatalog& devices,
                                const Plan::FeedSource& source = {});

}  // namespace tsrun

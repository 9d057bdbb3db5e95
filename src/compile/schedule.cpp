#include "compile/schedule.h"

#include "compile/memory_plan.h"

namespace tsrun {
namespace {

/// Gives each value a buffer of its own on each device that needs it, and adds the transfers.
class Scheduler {
 public:
  Scheduler(const Program& program, const std::vector<int>& device_of, Schedule& schedule)
      : program_(program), device_of_(device_of), schedule_(schedule), copies_(program.size()) {}

  void add_kernel(int index) {
    const Kernel& kernel = schedule_.kernels[index];
    const int device = device_of_[program_[kernel.output].origin];
    const Phase phase = constant_[kernel.output] ? Phase::Setup : Phase::Compute;
    Schedule::Step step{phase, index, kernel.output, {}, 0};
    for (const ValueId input : kernel.inputs) {
      step.inputs.push_back(buffer_on(device, input, Phase::Compute));
    }
    const std::vector<int>& copies = copies_[kernel.output];
    step.output = copies.empty() ? add_buffer(device, kernel.output, phase) : copies[0];
    schedule_.steps.push_back(std::move(step));
  }

  /// The buffer that holds `value` on `device`. A transfer that this takes runs as early as the
  /// value allows, and otherwise in `phase`.
  int buffer_on(int device, ValueId value, Phase phase) {
    if (copies_[value].empty()) {
      const int own = add_buffer(host_device, value, Phase::Setup);
      schedule_.buffers[own].given = value;
    }
    for (const int buffer : copies_[value]) {
      if (schedule_.buffers[buffer].device == device) return buffer;
    }
    // Two devices exchange a value through the host.
    const int from =
        device == host_device ? copies_[value][0] : buffer_on(host_device, value, phase);
    if (program_[value].as<prim::Input>() != nullptr) phase = Phase::Load;
    if (constant_[value] && phase != Phase::Fetch) phase = Phase::Setup;
    const int to = add_buffer(device, value, phase);
    schedule_.steps.push_back({phase, -1, value, {from}, to});
    return to;
  }

 private:
  int add_buffer(int device, ValueId value, Phase written) {
    schedule_.buffers.push_back({device, program_[value].type.bytes(), -1, written});
    copies_[value].push_back(static_cast<int>(schedule_.buffers.size()) - 1);
    return copies_[value].back();
  }

  const Program& program_;
  const std::vector<int>& device_of_;
  Schedule& schedule_;
  std::vector<bool> constant_ = find_constants(program_);
  std::vector<std::vector<int>> copies_;  ///< For each value its buffers, the original first.
};

}  // namespace

Schedule make_schedule(const Program& program, std::vector<Kernel> kernels,
                       const std::vector<int>& device_of) {
  Schedule schedule{.kernels = std::move(kernels)};
  Scheduler scheduler(program, device_of, schedule);
  for (std::size_t i = 0; i < schedule.kernels.size(); ++i)
    scheduler.add_kernel(static_cast<int>(i));
  for (const ValueId output : program.outputs) {
    schedule.results.push_back(
        scheduler.buffer_on(host_device, program.storage_of(output), Phase::Fetch));
  }
  std::ranges::stable_sort(schedule.steps, {}, &Schedule::Step::phase);
  share_buffers(schedule);
  return schedule;
}

}  // namespace tsrun

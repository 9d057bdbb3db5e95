#include "schedule/schedule.h"

#include <set>

#include "schedule/bundles.h"
#include "schedule/fusion.h"
#include "schedule/memory_plan.h"

namespace tsrun {
namespace {

using Step = Schedule::Step;

/// Gives each value a buffer of its own on each device that needs it, and adds the transfers.
class Scheduler {
 public:
  Scheduler(const Program& program, const std::vector<int>& device_of, Schedule& schedule)
      : program_(program), device_of_(device_of), schedule_(schedule), copies_(program.size()) {
    for (const Kernel& kernel : schedule.kernels) {
      const std::span bound = program[kernel.output].binds();
      late_symbols_.insert(bound.begin(), bound.end());
    }
  }

  /// Those that only the run binds.
  const std::set<const Symbol*>& late_symbols() const { return late_symbols_; }

  /// Finds the large copies of constants, such as transposed filters, that only the host's kernels
  /// read in each run.
  void defer_copies() {
    constexpr std::int64_t fewest_bytes = 64 << 10;
    for (const Kernel& kernel : schedule_.kernels) {
      const Instruction& instruction = program_[kernel.output];
      const bool is_on_host = kernel.work && device_of_[instruction.origin] == host_device;
      deferred_[kernel.output] = is_on_host && constant_[kernel.output] && instruction.is_view() &&
                                 instruction.type.bytes().fixed() >= fewest_bytes;
      if (is_on_host && !constant_[kernel.output]) continue;
      for (const ValueId input : kernel.inputs) deferred_[input] = false;
    }
    for (const ValueId root : program_.roots()) deferred_[program_.storage_of(root)] = false;
  }

  void add_kernel(int index) {
    const Kernel& kernel = schedule_.kernels[index];
    const Instruction& instruction = program_[kernel.output];
    const bool is_for_host = instruction.as<prim::Host>() != nullptr ||
                             instruction.as<prim::Bind>() != nullptr ||
                             instruction.as<prim::Check>() != nullptr;
    const int device = is_for_host ? host_device : device_of_[instruction.origin];
    const Phase phase =
        constant_[kernel.output] && !deferred_[kernel.output] ? Phase::Setup : Phase::Compute;
    Step step{kernel.work ? Step::Kind::Launch : Step::Kind::Control, phase, index, kernel.output};
    step.is_deferred = deferred_[kernel.output];
    const bool is_group = instruction.as<prim::Group>() != nullptr;
    const bool only_waits = is_group || instruction.as<prim::Result>() != nullptr;
    for (const ValueId input : kernel.inputs) {
      step.inputs.push_back(only_waits ? original(input)
                                       : buffer_on(device, input, Phase::Compute));
    }
    for (const ValueId binder : kernel.binders) step.waits.push_back(original(binder));
    if (kernel.condition)
      step.flag = buffer_on(host_device, kernel.condition->flag, Phase::Compute);
    const bool ends_on_host = is_group || instruction.as<prim::Loop>() != nullptr;
    const std::vector<int>& copies = copies_[kernel.output];
    step.output = copies.empty()
                      ? add_buffer(ends_on_host ? host_device : device, kernel.output, phase)
                      : copies[0];
    schedule_.steps.push_back(std::move(step));
  }

  /// The buffer that holds `value` on `device`. A transfer that this takes runs as early as the
  /// value allows, and otherwise in `phase`.
  int buffer_on(int device, ValueId value, Phase phase) {
    const int first = original(value);
    for (const int buffer : copies_[value]) {
      if (schedule_.buffers[buffer].device == device) return buffer;
    }
    // Two devices exchange a value through the host.
    const int from = device == host_device ? first : buffer_on(host_device, value, phase);
    if (program_[value].as<prim::Input>() != nullptr) phase = Phase::Load;
    if (constant_[value] && phase != Phase::Fetch) phase = Phase::Setup;
    const int to = add_buffer(device, value, phase);
    schedule_.steps.push_back({Step::Kind::Transfer, phase, -1, value, {from}, to});
    return to;
  }

  /// The buffer in which `value` is made or given.
  int original(ValueId value) {
    if (copies_[value].empty()) {
      const auto* input = program_[value].as<prim::Input>();
      const bool is_resident = input != nullptr && input->is_resident();
      const int own = add_buffer(is_resident ? device_of_[program_[value].origin] : host_device,
                                 value, Phase::Setup);
      schedule_.buffers[own].given = value;
    }
    return copies_[value][0];
  }

 private:
  int add_buffer(int device, ValueId value, Phase written) {
    const Dim bytes = program_[value].type.bytes();
    const auto is_late = [&](const Symbol* symbol) { return late_symbols_.contains(symbol); };
    schedule_.buffers.push_back({.device = device,
                                 .bytes = static_cast<std::size_t>(
                                     std::max<std::int64_t>(program_.usual.estimate(bytes), 0)),
                                 .written = written,
                                 .is_late = std::ranges::any_of(bytes.symbols(), is_late)});
    copies_[value].push_back(static_cast<int>(schedule_.buffers.size()) - 1);
    return copies_[value].back();
  }

  const Program& program_;
  const std::vector<int>& device_of_;
  Schedule& schedule_;
  std::set<const Symbol*> late_symbols_;
  std::vector<bool> constant_ = find_constants(program_);
  std::vector<bool> deferred_ = std::vector<bool>(program_.size());
  std::vector<std::vector<int>> copies_;  ///< For each value its buffers, the original first.
};

std::vector<int> all_needed_by(const Step& step) {
  std::vector<int> buffers = step.waits;
  buffers.insert(buffers.end(), step.inputs.begin(), step.inputs.end());
  return buffers;
}

/// Marks the steps that only a conditional step needs. They run in each run that needs them, even
/// on constants, since an untaken branch must not fail.
void find_lazy_steps(Schedule& schedule, const std::vector<int>& roots) {
  std::vector<bool> is_always_needed(schedule.buffers.size());
  for (const int root : roots) is_always_needed[root] = true;
  for (auto step = schedule.steps.rbegin(); step != schedule.steps.rend(); ++step) {
    step->is_lazy = !is_always_needed[step->output];
    if (step->is_lazy) continue;
    for (const int input : step->flag >= 0 ? std::vector{step->flag} : all_needed_by(*step))
      is_always_needed[input] = true;
  }
  for (Step& step : schedule.steps) {
    if (step.kind == Step::Kind::Transfer &&
        schedule.buffers[step.inputs[0]].written < Phase::Compute) {
      step.is_lazy = false;
    }
    if (step.is_lazy) step.phase = schedule.buffers[step.output].written = Phase::Compute;
  }
}

void link_lazy_steps(Schedule& schedule) {
  std::vector<std::vector<int>> lazy_writers(schedule.buffers.size());
  for (int index = 0; index < std::ssize(schedule.steps); ++index) {
    Step& step = schedule.steps[index];
    if (step.flag >= 0) step.needs = lazy_writers[step.flag];
    step.flag_needs = step.needs.size();
    for (const int input : all_needed_by(step)) {
      step.needs.insert(step.needs.end(), lazy_writers[input].begin(), lazy_writers[input].end());
    }
    if (step.is_lazy) lazy_writers[step.output].push_back(index);
  }
}

/// A variable may be written only by the scatter that gives it its new value, since that can be
/// undone.
void find_overwritten_variables(const Program& program, Schedule& schedule) {
  for (Step& step : schedule.steps) {
    const ValueId given = step.reuses ? schedule.buffers[step.inputs[*step.reuses]].given : -1;
    const auto* input = given >= 0 ? program[given].as<prim::Input>() : nullptr;
    if (input == nullptr || input->source != prim::Input::Source::Variable) continue;
    const auto kept = std::ranges::find(program.kept, input->index, &Kept::key);
    step.overwrites_variable = program[step.value].as<prim::Scatter>() != nullptr &&
                               kept != program.kept.end() &&
                               schedule.kept[kept - program.kept.begin()] == step.output;
    if (!step.overwrites_variable) step.reuses.reset();
  }
}

}  // namespace

Schedule make_schedule(const Program& program, std::vector<Kernel> kernels,
                       const std::vector<int>& device_of, bool runs_once) {
  Schedule schedule{.kernels = std::move(kernels)};
  Scheduler scheduler(program, device_of, schedule);
  if (runs_once) scheduler.defer_copies();
  for (std::size_t i = 0; i < schedule.kernels.size(); ++i)
    scheduler.add_kernel(static_cast<int>(i));
  for (const Kept& kept : program.kept) {
    schedule.kept.push_back(
        scheduler.buffer_on(device_of[kept.home], program.storage_of(kept.value), Phase::Compute));
  }
  for (const ValueId output : program.outputs) {
    schedule.results.push_back(
        scheduler.buffer_on(host_device, program.storage_of(output), Phase::Fetch));
  }
  std::vector<int> roots = schedule.results;
  for (const ValueId root : roots_with_binders(program))
    roots.push_back(scheduler.original(program.storage_of(root)));
  roots.insert(roots.end(), schedule.kept.begin(), schedule.kept.end());
  find_lazy_steps(schedule, roots);
  std::ranges::stable_sort(schedule.steps, {}, &Step::phase);
  if (!runs_once) form_bundles(program, scheduler.late_symbols(), schedule);
  link_lazy_steps(schedule);
  share_buffers(schedule);
  find_overwritten_variables(program, schedule);
  return schedule;
}

}  // namespace tsrun

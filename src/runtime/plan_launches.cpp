#include "runtime/plan_launches.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

namespace tsrun {

PlanLaunches::PlanLaunches(const Program& program, const Schedule& schedule, DeviceCatalog& devices)
    : program_(program), schedule_(schedule), devices_(devices), steps_(schedule.steps.size()) {
  std::set<const Symbol*> late;
  for (int index = 0; index < std::ssize(steps_); ++index) {
    const Schedule::Step& step = schedule.steps[index];
    const Instruction& instruction = program[step.value];
    State& state = steps_[index];
    late.insert(instruction.binds().begin(), instruction.binds().end());
    if (step.kernel >= 0) state.symbols = schedule.kernels[step.kernel].symbols;
    add_symbols(instruction.type.shape, state.symbols);
    if (state.symbols.empty()) {
      state.bytes = instruction.type.bytes().fixed();
      continue;
    }
    open_.push_back(index);
    state.is_late = std::ranges::any_of(
        state.symbols, [&](const Symbol* symbol) { return late.contains(symbol); });
    if (step.kind != Schedule::Step::Kind::Launch) continue;
    state.points = count_points(*schedule.kernels[step.kernel].work);
    state.terms = count_terms(*schedule.kernels[step.kernel].work);
  }
}

void PlanLaunches::compile() {
  std::map<Device*, std::vector<int>> by_device;
  for (int index = 0; index < std::ssize(steps_); ++index) {
    if (schedule_.steps[index].kind == Schedule::Step::Kind::Launch)
      by_device[&device_of(index)].push_back(index);
  }
  for (const auto& [device, steps] : by_device) {
    std::vector<const Kernel*> kernels;
    for (const int step : steps)
      kernels.push_back(&schedule_.kernels[schedule_.steps[step].kernel]);
    for (std::size_t i = 0; std::unique_ptr<Launch> & launch : device->compile(kernels)) {
      State& state = steps_[steps[i++]];
      state.compiled = std::move(launch);
      state.launch = state.compiled.get();
    }
    compilers_.push_back(device);
    // With symbols it waits for the first sizes, so that one build serves all its kernels.
    if (!is_open()) device->build();
  }
}

bool PlanLaunches::resize(const Bindings& sizes) {
  bool has_changed = false;
  for (const int step : open_)
    has_changed = (!steps_[step].is_late && resize(step, sizes)) || has_changed;
  for (Device* device : compilers_) device->build();
  return has_changed;
}

void PlanLaunches::resize_late(int step, const Bindings& sizes) {
  const State& own = steps_[step];
  if (!resize(step, sizes) || own.launch == nullptr || own.launch->is_built()) return;
  // The other kernels whose sizes are known by now join this build.
  for (const int other : open_) {
    State& state = steps_[other];
    if (other == step || !state.is_late || !state.compiled ||
        &device_of(other) != &device_of(step) || !sizes.has_all(state.symbols) ||
        sizes(state.points) <= 0 || sizes(state.terms) <= 0)
      continue;
    state.values.clear();
    state.compiled->resize(sizes);
  }
  device_of(step).build();
}

bool PlanLaunches::resize(int step, const Bindings& sizes) {
  State& state = steps_[step];
  const auto value_of = [&](const Symbol* symbol) { return sizes(symbol); };
  if (std::ranges::equal(state.symbols, state.values, {}, value_of)) return false;
  state.values.clear();  // In case this fails.
  state.bytes = sizes(program_[schedule_.steps[step].value].type).bytes();
  state.launch = sizes(state.points) > 0 ? state.compiled.get() : nullptr;
  if (state.launch != nullptr && sizes(state.terms) == 0) {
    const Kernel simpler = without_terms(schedule_.kernels[schedule_.steps[step].kernel]);
    if (!state.without_terms)
      state.without_terms = std::move(device_of(step).compile(std::array{&simpler})[0]);
    state.launch = state.without_terms.get();
  }
  if (state.launch != nullptr) state.launch->resize(sizes);
  std::ranges::transform(state.symbols, std::back_inserter(state.values), value_of);
  return true;
}

std::vector<std::size_t> PlanLaunches::buffer_bytes() const {
  std::vector<std::size_t> bytes(schedule_.buffers.size());
  for (int index = 0; index < std::ssize(steps_); ++index) {
    std::size_t& most = bytes[schedule_.steps[index].output];
    most = std::max(most, known_bytes(index));
  }
  return bytes;
}

}  // namespace tsrun

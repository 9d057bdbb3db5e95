#include "runtime/plan.h"

#include <cstring>
#include <utility>

#include "core/abort.h"
#include "core/time_limit.h"
#include "runtime/loop_runner.h"
#include "runtime/memory_check.h"
#include "transforms/pipeline.h"

namespace tsrun {
namespace {

using Step = Schedule::Step;

Error explain(const KernelFault& fault, const Origin& origin) {
  Error error("integer division by zero");
  if (fault.fault == Fault::NegativeExponent) {
    error.reword("an integer cannot be raised to a negative power")
        .hint("cast the base to a float");
  } else if (fault.fault == Fault::IndexOutOfRange) {
    error.reword(cat("index ", fault.index, " is out of range for an axis of size ", fault.size))
        .as_misfit();
  }
  return origin.name_in(error).at(origin.span).as(Error::Kind::Runtime);
}

}  // namespace

Plan::Plan(Program program, Placement placement, Context& context, const FusionOptions& options,
           Workspace* workspace)
    : program_(run_passes(std::move(program), options.fuse, context.verifies)),
      placement_(std::move(placement)),
      devices_(context.devices),
      schedule_(make_schedule(program_, fuse(program_, placement_.device_of, options),
                              placement_.device_of, !options.hoist_constants)),
      memory_(program_, schedule_, context, workspace != nullptr ? *workspace : own_workspace_),
      launches_(program_, schedule_, devices_),
      last_run_(schedule_.steps.size(), -1) {
  check_memory(memory_.shortfall(launches_.buffer_bytes()), program_, schedule_, sizes_, devices_);
  for (const Step& step : schedule_.steps) {
    if (std::ranges::count(devices_in_use_, worker_of(step)) == 0)
      devices_in_use_.push_back(worker_of(step));
    has_checks_ = has_checks_ || program_[step.value].as<prim::Check>() != nullptr;
    if (step.kind != Step::Kind::Control || program_[step.value].as<prim::Loop>() == nullptr)
      continue;
    Workspace& inner = (workspace != nullptr ? *workspace : own_workspace_).inner();
    loops_[step.value] = std::make_unique<LoopRunner>(*this, step, context, options.fuse, inner);
    has_checks_ = has_checks_ || loops_[step.value]->body().has_checks();
  }
  launches_.compile();
  if (!launches_.is_open()) memory_.reserve(launches_.buffer_bytes());
}

Plan::~Plan() = default;

/// The device that does a step: for a transfer, the end that is not the host.
int Plan::worker_of(const Step& step) const {
  const int device = schedule_.buffers[step.output].device;
  return step.kind == Step::Kind::Transfer && device == host_device
             ? schedule_.buffers[step.inputs[0]].device
             : device;
}

void Plan::feed(const InputSource& source, const Bindings& sizes) {
  sizes_ = sizes;
  for (const int buffer : memory_.fed()) {
    const Schedule::Buffer& wanted = schedule_.buffers[buffer];
    Block block = source(*program_[wanted.given].as<prim::Input>(), wanted.device);
    const bool is_donated = block.capacity > 0;
    memory_.feed(buffer, std::move(block), is_donated);
  }
  if (launches_.is_open()) make_room();
  if (!is_set_up_) set_up();
  run_phase(Phase::Load);
}

/// A new size costs arithmetic, and at times a larger buffer.
void Plan::make_room() {
  const Profiler::Scope compiling(profiler_, Stage::Compile);
  if (!launches_.resize(sizes_) && is_set_up_) return;
  std::vector<std::size_t> bytes = launches_.buffer_bytes();
  for (std::size_t i = 0; is_set_up_ && i < bytes.size(); ++i)
    bytes[i] = schedule_.buffers[i].written == Phase::Setup ? 0 : bytes[i];
  check_memory(memory_.shortfall(bytes), program_, schedule_, sizes_, devices_);
  memory_.reserve(bytes);
}

void Plan::set_up() {
  guarded([&] {
    memory_.set_up(
        [&](int step) { schedule_.steps[step].flag < 0 ? run_step(step) : run_with_needs(step); });
    return true;
  });
  finish();
  memory_.finish_setup();
  is_set_up_ = true;
}

bool Plan::compute() {
  overwritten_.clear();
  forget_texts();
  return compute_trip();
}

void Plan::forget_texts() {
  std::erase_if(texts_, [](const auto& text) { return text.first != Phase::Setup; });
  for (const auto& [value, loop] : loops_) {
    if (!loop->is_constant()) loop->body().forget_texts();
  }
}

bool Plan::compute_trip() {
  ++evaluation_;
  return run_phase(Phase::Compute);
}

void Plan::finish() {
  try {
    for (const int device : devices_in_use_) devices_[device].finish();
  } catch (const KernelFault& fault) {
    throw explain(fault, program_.origins[fault.origin]);
  }
}

std::vector<Tensor> Plan::fetch() {
  run_phase(Phase::Fetch);
  finish();
  std::vector<Tensor> results;
  results.reserve(program_.outputs.size());
  for (std::size_t i = 0; i < program_.outputs.size(); ++i) {
    results.emplace_back(sizes_(program_[program_.outputs[i]].type),
                         memory_[schedule_.results[i]].memory);
    // Strings point into the feeds and constants, which a result must be able to outlive.
    if (results[i].dtype() == DType::String) results[i] = results[i].clone();
  }
  return results;
}

Stored Plan::kept(std::size_t index) const {
  const int buffer = schedule_.kept[index];
  return {schedule_.buffers[buffer].device, memory_[buffer].memory};
}

bool Plan::is_kept_alone(std::size_t index) const {
  const int buffer = schedule_.kept[index];
  return schedule_.buffers[buffer].written == Phase::Compute &&
         std::ranges::count(schedule_.kept, buffer) == 1 &&
         std::ranges::count(schedule_.results, buffer) == 0;
}

std::vector<std::size_t> Plan::shared_variables() const {
  std::vector<std::size_t> keys;
  for (const auto* handed : {&schedule_.results, &schedule_.kept}) {
    for (const int buffer : *handed) {
      const ValueId given = schedule_.buffers[buffer].given;
      const auto* input = given >= 0 ? program_[given].as<prim::Input>() : nullptr;
      if (input != nullptr && input->source == prim::Input::Source::Variable)
        keys.push_back(input->index);
    }
  }
  return keys;
}

std::optional<std::vector<Tensor>> Plan::run(const InputSource& source, const Bindings& sizes) {
  feed(source, sizes);
  if (!compute()) return std::nullopt;
  return fetch();
}

std::vector<const Plan*> Plan::bodies() const {
  std::vector<const Plan*> plans;
  plans.reserve(loops_.size());
  for (const auto& [value, loop] : loops_) plans.push_back(&loop->body());
  return plans;
}

bool Plan::run_phase(Phase phase) {
  memory_.begin(phase);
  const std::span steps(std::ranges::lower_bound(schedule_.steps, phase, {}, &Step::phase),
                        std::ranges::upper_bound(schedule_.steps, phase, {}, &Step::phase));
  const auto run_all = [&] {
    for (const Step& step : steps) {
      const auto index = static_cast<int>(&step - schedule_.steps.data());
      if (!step.is_lazy && !(step.flag < 0 ? run_step(index) : run_with_needs(index))) return false;
    }
    return true;
  };
  return guarded(std::cref(run_all));
}

/// A failure leaves nothing behind for the next plan: no queued work, no second fault and no
/// timing.
bool Plan::guarded(const std::function<bool()>& action) {
  const Profiler::Scope running(profiler_, Stage::Run);
  const auto abandon = [&] {
    for (const int device : devices_in_use_) devices_[device].abandon();
    untimed_.clear();
  };
  bool checks_hold = false;
  try {
    check_time();
    checks_hold = action();
  } catch (const KernelFault& fault) {
    abandon();
    throw explain(fault, program_.origins[fault.origin]);
  } catch (...) {
    abandon();
    throw;
  }
  checks_hold ? collect_timings() : abandon();
  return checks_hold;
}

/// Runs a step if its condition holds, after the lazy steps that it needs.
bool Plan::run_with_needs(int index) {
  waiting_.assign({{index, 0}});
  while (!waiting_.empty()) {
    const auto [current, met] = waiting_.back();
    const Step& step = schedule_.steps[current];
    const bool is_skipped = step.flag >= 0 && met == step.flag_needs &&
                            (*memory_[step.flag].memory != std::byte{0}) !=
                                schedule_.kernels[step.kernel].condition->wanted;
    if (!is_skipped && met < step.needs.size()) {
      ++waiting_.back().second;
      if (last_run_[step.needs[met]] != evaluation_) waiting_.emplace_back(step.needs[met], 0);
      continue;
    }
    if (!is_skipped && !run_step(current)) return false;
    last_run_[current] = evaluation_;
    waiting_.pop_back();
  }
  return true;
}

bool Plan::run_step(int index) {
  const Step& step = schedule_.steps[index];
  if (step.flag >= 0) bind_chosen_side(step);
  const PlanLaunches::Step& sized = launches_.at(index, sizes_);
  if (step.kind == Step::Kind::Transfer) {
    transfer(index, sized.bytes);
  } else if (step.kind == Step::Kind::Control) {
    if (!control(index, memory_.for_writing(step.output, sized.bytes))) return false;
  } else {
    launch(index, sized);
  }
  if (probe_.wants && step.kind != Step::Kind::Transfer && probe_.wants(step.value))
    show_to_probe(index);
  memory_.note_done(step);
  return true;
}

void Plan::bind_chosen_side(const Step& step) {
  const auto* choice = program_[step.value].as<prim::Choose>();
  if (choice == nullptr || choice->binds.empty()) return;
  const ValueId side =
      program_[step.value].inputs[schedule_.kernels[step.kernel].condition->wanted ? 1 : 2];
  sizes_.bind(choice->binds, choice->shape, sizes_(program_[side].type.shape));
}

void Plan::launch(int index, const PlanLaunches::Step& sized) {
  const Step& step = schedule_.steps[index];
  arguments_.clear();
  for (const int input : step.inputs) arguments_.push_back(memory_[input].memory.get());
  const bool is_in_place =
      step.reuses && memory_.hand_over(step.inputs[*step.reuses], step.output, sized.bytes);
  if (is_in_place && step.overwrites_variable) save_for_undo(index);
  std::byte* output = memory_.for_writing(step.output, sized.bytes);
  // In place, a copy has nothing left to do.
  if (sized.launch == nullptr ||
      (is_in_place && std::holds_alternative<MapKernel>(*schedule_.kernels[step.kernel].work)))
    return;
  if (devices_.options().profile) untimed_.push_back({index});
  sized.launch->run(arguments_, output);
}

void Plan::save_for_undo(int index) {
  const Step& step = schedule_.steps[index];
  Undo& undo = undos_.try_emplace(index, schedule_.kernels[step.kernel], devices_[worker_of(step)])
                   .first->second;
  overwritten_.push_back(index);
  if (undo.save(arguments_, sizes_) && devices_.options().profile)
    untimed_.push_back({index, true});
}

void Plan::undo() {
  for (const int index : std::exchange(overwritten_, {})) {
    const Step& step = schedule_.steps[index];
    undos_.at(index).restore(memory_[step.output].memory.get());
    memory_.hand_back(step.inputs[*step.reuses], step.output);
  }
}

void Plan::show_to_probe(int index) {
  const Step& step = schedule_.steps[index];
  const auto is_later_piece = [&](const Step& later) {
    return later.kind == Step::Kind::Launch && later.value == step.value;
  };
  if (program_[step.value].as<prim::Assemble>() != nullptr &&
      std::any_of(schedule_.steps.begin() + index + 1, schedule_.steps.end(), is_later_piece))
    return;
  Device& device = devices_[schedule_.buffers[step.output].device];
  std::byte* memory = memory_[step.output].memory.get();
  Tensor seen(sizes_(program_[step.value].type));
  device.download(memory, {seen.data(), seen.bytes()});
  if (const std::optional<Tensor> instead = probe_.see(step.value, seen))
    device.upload({instead->data(), instead->bytes()}, memory);
}

void Plan::transfer(int index, std::size_t bytes) {
  const Step& step = schedule_.steps[index];
  std::byte* input = memory_[step.inputs[0]].memory.get();
  std::byte* output = memory_.for_writing(step.output, bytes);
  if (bytes == 0) return;
  Device& device = devices_[worker_of(step)];
  // A transfer waits for the kernels before it, which is no time of its own.
  if (profiler_ != nullptr) device.finish();
  const Profiler::Scope transferring(profiler_, Stage::Transfer);
  const double start = profiler_ != nullptr ? clock_milliseconds() : 0;
  if (schedule_.buffers[step.output].device == host_device) {
    device.download(input, {output, bytes});
  } else {
    device.upload({input, bytes}, output);
    if (step.phase == Phase::Load) devices_.set_fed(device);
  }
  if (profiler_ != nullptr) record(index, {start, clock_milliseconds() - start});
}

bool Plan::control(int index, std::byte* output) {
  const Step& step = schedule_.steps[index];
  const Instruction& instruction = program_[step.value];
  if (const auto* host = instruction.as<prim::Host>()) {
    const Stopwatch watch;
    call_host(step, *host, output);
    record(index, watch.interval());
  } else if (const auto* result = instruction.as<prim::Result>()) {
    loops_.at(instruction.inputs[0])->copy_result(*result, output, sizes_);
  } else if (const auto* bind = instruction.as<prim::Bind>()) {
    const auto* numbers =
        reinterpret_cast<const std::int64_t*>(memory_[step.inputs[0]].memory.get());
    for (const Symbol* symbol : bind->binds) sizes_.bind(symbol, *numbers++);
  } else if (const auto* check = instruction.as<prim::Check>()) {
    return sizes_(check->condition);
  } else if (instruction.as<prim::Loop>() != nullptr) {
    const std::optional<std::int64_t> trips = run_loop(step);
    if (!trips) return false;
    std::memcpy(output, &*trips, sizeof *trips);
  }
  return true;
}

std::optional<std::int64_t> Plan::run_loop(const Step& step) {
  // Faults and timings must reach the plan that caused them.
  for (const int device : devices_in_use_) devices_[device].finish();
  collect_timings();
  std::vector<DeviceMemory> inputs;
  inputs.reserve(step.inputs.size());
  for (const int input : step.inputs) inputs.push_back(memory_[input].memory);
  try {
    return loops_.at(step.value)->run(inputs, sizes_);
  } catch (Abort& abort) {
    const Origin& origin = program_.origin_of(step.value);
    if (!abort.error().span()) origin.name_in(abort.error()).at(origin.span);
    throw;
  }
}

void Plan::call_host(const Step& step, const prim::Host& call, std::byte* output) {
  std::vector<Tensor> inputs;
  for (std::size_t i = 0; i < step.inputs.size(); ++i) {
    inputs.emplace_back(sizes_(program_[program_[step.value].inputs[i]].type),
                        memory_[step.inputs[i]].memory);
  }
  try {
    const Tensor result = (*call.run)(inputs);
    std::ranges::copy(result.raw(), output);
    if (result.dtype() == DType::String) texts_.emplace_back(step.phase, result);
  } catch (Error& error) {
    const Origin& origin = program_.origin_of(step.value);
    origin.name_in(error).at(origin.span);
    throw;
  }
}

void Plan::collect_timings() {
  if (untimed_.empty()) return;
  for (const int device : devices_in_use_) {
    const std::vector<Interval> measured = devices_[device].take_timings();
    std::size_t next = 0;
    double earlier = 0;
    for (const auto& [index, continues] : untimed_) {
      if (worker_of(schedule_.steps[index]) != device) continue;
      const Interval time = measured.at(next++);
      if (!continues) record(index, {time.start - earlier, time.milliseconds + earlier});
      earlier = continues ? time.milliseconds : 0;
    }
  }
  untimed_.clear();
}

void Plan::record(int index, Interval time) {
  if (profiler_ == nullptr || profiler_->is_paused()) return;
  profiler_->record(first_entry_ + index, time);
  if (!launches_.is_open()) return;
  const Step& step = schedule_.steps[index];
  profiler_->note_sizes(
      first_entry_ + index, sizes_,
      step.kernel >= 0 ? work_of(program_, schedule_.kernels[step.kernel], sizes_) : Work());
}

void Plan::set_profiler(Profiler& profiler) {
  profiler_ = &profiler;
  first_entry_ = profiler.add_plan(outline_of(*this));
  for (const auto& [value, loop] : loops_) loop->body().set_profiler(profiler);
}

std::vector<Tensor> run_on_host(Program program, Context& context) {
  Placement placement = Placement::on_host(program);
  return Plan(std::move(program), std::move(placement), context, {}).run({}).value();
}

std::function<Tensor(Program)> host_evaluator(Context& context) {
  return [&context](Program part) { return run_on_host(std::move(part), context)[0]; };
}

}  // namespace tsrun

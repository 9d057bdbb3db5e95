#include "runtime/plan.h"

#include <cstring>

#include "core/abort.h"
#include "core/time_limit.h"
#include "runtime/loop_runner.h"
#include "runtime/memory_check.h"
#include "transforms/channels_last.h"
#include "transforms/deep_products.h"
#include "transforms/means.h"

namespace tsrun {
namespace {

using Step = Schedule::Step;

Error explain(const KernelFault& fault, const Origin& origin) {
  Error error("integer division by zero");
  if (fault.fault == Fault::NegativeExponent) {
    error.reword("an integer cannot be raised to a negative power")
        .hint("cast the base to a float");
  } else if (fault.fault == Fault::IndexOutOfRange) {
    error.reword(cat("index ", fault.index, " is out of range for an axis of size ", fault.size));
  }
  return error.within(cat("node '", origin.node, "'")).at(origin.span).as(Error::Kind::Runtime);
}

Program rewritten(Program program, const FusionOptions& options) {
  remove_marks(program);
  program = scale_means(std::move(program));
  if (!options.fuse) return program;
  return split_deep_products(keep_channels_last(std::move(program)));
}

}  // namespace

Plan::Plan(Program program, Placement placement, DeviceCatalog& devices,
           const FusionOptions& options)
    : program_(rewritten(std::move(program), options)),
      placement_(std::move(placement)),
      devices_(devices),
      schedule_(make_schedule(program_, fuse(program_, placement_.device_of, options),
                              placement_.device_of, !options.hoist_constants)),
      launches_(schedule_.kernels.size()),
      memory_(schedule_.buffers.size()),
      last_run_(schedule_.steps.size(), -1) {
  check_memory(program_, schedule_, devices_);
  compile(options.fuse);
  allocate();
}

Plan::~Plan() = default;

void Plan::compile(bool fuse) {
  std::map<int, std::vector<const Kernel*>> by_device;
  for (const Step& step : schedule_.steps) {
    auto& kernels = by_device[worker_of(step)];
    if (step.kind == Step::Kind::Launch) kernels.push_back(&schedule_.kernels[step.kernel]);
    if (step.kind == Step::Kind::Control && program_[step.value].as<prim::Loop>() != nullptr) {
      loops_[step.value] = std::make_unique<LoopRunner>(*this, step.value, devices_, fuse,
                                                        step.phase == Phase::Setup);
    }
  }
  for (const auto& [device, kernels] : by_device) {
    devices_in_use_.push_back(device);
    auto launches = devices_[device].compile(kernels);
    for (std::size_t i = 0; i < kernels.size(); ++i) {
      launches_[kernels[i] - schedule_.kernels.data()] = std::move(launches[i]);
    }
  }
}

void Plan::allocate() {
  std::vector<bool> is_handed(memory_.size());
  for (const int buffer : schedule_.results) is_handed[buffer] = true;
  for (const int buffer : schedule_.kept) is_handed[buffer] = true;
  for (int buffer = 0; buffer < std::ssize(memory_); ++buffer) {
    const Schedule::Buffer& wanted = schedule_.buffers[buffer];
    if (wanted.given < 0 && is_handed[buffer]) {
      handed_.push_back({buffer, {devices_[wanted.device], wanted.bytes}});
    } else if (wanted.given < 0) {
      memory_[buffer] = devices_[wanted.device].allocate(wanted.bytes);
    } else if (const auto* constant = program_[wanted.given].as<prim::Constant>()) {
      memory_[buffer] = constant->value.storage();
    } else {
      fed_buffers_.push_back(buffer);
    }
  }
}

/// The device that does a step: for a transfer, the end that is not the host.
int Plan::worker_of(const Step& step) const {
  const int device = schedule_.buffers[step.output].device;
  return step.kind == Step::Kind::Transfer && device == host_device
             ? schedule_.buffers[step.inputs[0]].device
             : device;
}

void Plan::feed(const InputSource& source) {
  for (const int buffer : fed_buffers_) {
    const Schedule::Buffer& wanted = schedule_.buffers[buffer];
    memory_[buffer] = source(*program_[wanted.given].as<prim::Input>(), wanted.device);
  }
  if (!is_set_up_) {
    run_phase(Phase::Setup);
    finish();
    is_set_up_ = true;
    for (std::size_t i = 0; i < memory_.size(); ++i) {
      const Schedule::Buffer& buffer = schedule_.buffers[i];
      if (buffer.is_temporary && buffer.written == Phase::Setup) memory_[i].reset();
    }
  }
  run_phase(Phase::Load);
}

void Plan::compute() {
  forget_texts();
  compute_trip();
}

void Plan::forget_texts() {
  std::erase_if(texts_, [](const auto& text) { return text.first != Phase::Setup; });
  for (const auto& [value, loop] : loops_) {
    if (!loop->is_constant()) loop->body().forget_texts();
  }
}

void Plan::compute_trip() {
  ++evaluation_;
  run_phase(Phase::Compute);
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
    results.emplace_back(program_[program_.outputs[i]].type, memory_[schedule_.results[i]]);
    // Strings point into the feeds and constants, which a result must be able to outlive.
    if (results[i].dtype() == DType::String) results[i] = results[i].clone();
  }
  return results;
}

Stored Plan::kept(std::size_t index) const {
  const int buffer = schedule_.kept[index];
  return {schedule_.buffers[buffer].device, memory_[buffer]};
}

std::vector<Tensor> Plan::run(const InputSource& source) {
  feed(source);
  compute();
  return fetch();
}

std::vector<const Plan*> Plan::bodies() const {
  std::vector<const Plan*> plans;
  plans.reserve(loops_.size());
  for (const auto& [value, loop] : loops_) plans.push_back(&loop->body());
  return plans;
}

void Plan::run_phase(Phase phase) {
  const Profiler::Scope running(profiler_, Stage::Run);
  // A result that somebody still holds keeps its memory.
  for (auto& [buffer, recycler] : handed_) {
    if (schedule_.buffers[buffer].written != phase) continue;
    memory_[buffer].reset();
    memory_[buffer] = recycler.next();
  }
  const std::span steps(std::ranges::lower_bound(schedule_.steps, phase, {}, &Step::phase),
                        std::ranges::upper_bound(schedule_.steps, phase, {}, &Step::phase));
  // Leave nothing behind for the next plan: no queued work, no second fault and no timing.
  const auto abandon = [&] {
    for (const int device : devices_in_use_) devices_[device].abandon();
    untimed_.clear();
  };
  try {
    check_time();
    for (const Step& step : steps) {
      const auto index = static_cast<int>(&step - schedule_.steps.data());
      if (!step.is_lazy) step.flag < 0 ? run_step(index) : run_with_needs(index);
    }
  } catch (const KernelFault& fault) {
    abandon();
    throw explain(fault, program_.origins[fault.origin]);
  } catch (const std::exception&) {
    abandon();
    throw;
  }
  collect_timings();
}

/// Runs a step if its condition holds, after the lazy steps that it needs.
void Plan::run_with_needs(int index) {
  waiting_.assign({{index, 0}});
  while (!waiting_.empty()) {
    const auto [current, met] = waiting_.back();
    const Step& step = schedule_.steps[current];
    const bool is_skipped =
        step.flag >= 0 && met == step.flag_needs &&
        (*memory_[step.flag] != std::byte{0}) != schedule_.kernels[step.kernel].condition->wanted;
    if (!is_skipped && met < step.needs.size()) {
      ++waiting_.back().second;
      if (last_run_[step.needs[met]] != evaluation_) waiting_.emplace_back(step.needs[met], 0);
      continue;
    }
    if (!is_skipped) run_step(current);
    last_run_[current] = evaluation_;
    waiting_.pop_back();
  }
}

void Plan::run_step(int index) {
  const Step& step = schedule_.steps[index];
  if (step.kind == Step::Kind::Transfer) return transfer(index);
  if (step.kind == Step::Kind::Control) {
    control(index);
  } else {
    if (devices_.options().profile) untimed_.push_back(index);
    arguments_.clear();
    for (const int input : step.inputs) arguments_.push_back(memory_[input].get());
    launches_[step.kernel]->run(arguments_, memory_[step.output].get());
  }
  if (probe_.wants && probe_.wants(step.value)) show_to_probe(index);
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
  std::byte* memory = memory_[step.output].get();
  Tensor seen(program_[step.value].type);
  device.download(memory, {seen.data(), seen.bytes()});
  if (const std::optional<Tensor> instead = probe_.see(step.value, seen))
    device.upload({instead->data(), instead->bytes()}, memory);
}

void Plan::transfer(int index) {
  const Step& step = schedule_.steps[index];
  std::byte* input = memory_[step.inputs[0]].get();
  std::byte* output = memory_[step.output].get();
  const std::size_t bytes = program_[step.value].type.bytes();
  Device& device = devices_[worker_of(step)];
  // A transfer waits for the kernels before it, which is no time of its own.
  if (profiler_ != nullptr) device.finish();
  const Profiler::Scope transferring(profiler_, Stage::Transfer);
  const double start = profiler_ != nullptr ? clock_milliseconds() : 0;
  if (schedule_.buffers[step.output].device == host_device) {
    device.download(input, {output, bytes});
  } else {
    device.upload({input, bytes}, output);
  }
  if (profiler_ != nullptr) record(index, {start, clock_milliseconds() - start});
}

void Plan::control(int index) {
  const Step& step = schedule_.steps[index];
  const Instruction& instruction = program_[step.value];
  std::byte* output = memory_[step.output].get();
  if (const auto* host = instruction.as<prim::Host>()) {
    const Stopwatch watch;
    call_host(step, *host->call);
    record(index, watch.interval());
  } else if (const auto* result = instruction.as<prim::Result>()) {
    loops_.at(instruction.inputs[0])->copy_result(*result, output);
  } else if (instruction.as<prim::Loop>() != nullptr) {
    // Faults and timings must reach the plan that caused them.
    for (const int device : devices_in_use_) devices_[device].finish();
    collect_timings();
    std::vector<DeviceMemory> inputs;
    inputs.reserve(step.inputs.size());
    for (const int input : step.inputs) inputs.push_back(memory_[input]);
    const std::int64_t trips = run_loop(step.value, inputs);
    std::memcpy(output, &trips, sizeof trips);
  }
}

std::int64_t Plan::run_loop(ValueId loop, const std::vector<DeviceMemory>& inputs) {
  try {
    return loops_.at(loop)->run(inputs);
  } catch (Abort& abort) {
    const Origin& origin = program_.origin_of(loop);
    if (!abort.error().span())
      abort.error().within(cat("node '", origin.node, "'")).at(origin.span);
    throw;
  }
}

void Plan::call_host(const Step& step, const HostCall& call) {
  std::vector<Tensor> inputs;
  for (std::size_t i = 0; i < step.inputs.size(); ++i) {
    inputs.emplace_back(program_[program_[step.value].inputs[i]].type, memory_[step.inputs[i]]);
  }
  try {
    const Tensor result = call.run(inputs);
    std::copy_n(result.data(), result.bytes(), memory_[step.output].get());
    if (result.dtype() == DType::String) texts_.emplace_back(step.phase, result);
  } catch (Error& error) {
    const Origin& origin = program_.origin_of(step.value);
    error.within(cat("node '", origin.node, "'")).at(origin.span);
    throw;
  }
}

void Plan::collect_timings() {
  if (untimed_.empty()) return;
  for (const int device : devices_in_use_) {
    const std::vector<Interval> measured = devices_[device].take_timings();
    std::size_t next = 0;
    for (const int index : untimed_) {
      if (worker_of(schedule_.steps[index]) == device) record(index, measured.at(next++));
    }
  }
  untimed_.clear();
}

void Plan::record(int index, Interval time) {
  if (profiler_ != nullptr && !is_paused_) profiler_->record(first_entry_ + index, time);
}

void Plan::set_profiler(Profiler& profiler) {
  profiler_ = &profiler;
  first_entry_ = profiler.add_plan(outline_of(*this));
  for (const auto& [value, loop] : loops_) loop->body().set_profiler(profiler);
}

void Plan::pause_profiling(bool is_paused) {
  is_paused_ = is_paused;
  for (const auto& [value, loop] : loops_) loop->body().pause_profiling(is_paused);
}

std::vector<Tensor> run_on_host(Program program, DeviceCatalog& devices) {
  Placement placement = Placement::on_host(program);
  return Plan(std::move(program), std::move(placement), devices, {}).run({});
}

std::function<Tensor(Program)> host_evaluator(DeviceCatalog& devices) {
  return [&devices](Program part) { return run_on_host(std::move(part), devices)[0]; };
}

}  // namespace tsrun

#include "runtime/plan.h"

#include <map>

#include "core/error.h"

namespace tsrun {
namespace {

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

}  // namespace

Plan::Plan(Program program, Placement placement, DeviceCatalog& devices,
           const FusionOptions& options)
    : program_(std::move(program)),
      placement_(std::move(placement)),
      devices_(devices),
      schedule_(make_schedule(program_, fuse(program_, placement_.device_of, options),
                              placement_.device_of)),
      launches_(schedule_.kernels.size()),
      memory_(schedule_.buffers.size()),
      timings_(schedule_.steps.size()) {
  compile();
  for (int buffer = 0; buffer < std::ssize(memory_); ++buffer) {
    const ValueId given = schedule_.buffers[buffer].given;
    if (given < 0) {
      allocate(buffer);
    } else if (const auto* constant = program_[given].as<prim::Constant>()) {
      memory_[buffer] = constant->value.storage();
    } else {
      fed_buffers_.push_back(buffer);
    }
  }
}

void Plan::compile() {
  std::map<int, std::vector<const Kernel*>> by_device;
  for (const Schedule::Step& step : schedule_.steps) {
    auto& kernels = by_device[worker_of(step)];
    if (step.kernel >= 0) kernels.push_back(&schedule_.kernels[step.kernel]);
  }
  for (const auto& [device, kernels] : by_device) {
    devices_in_use_.push_back(device);
    auto launches = devices_[device].compile(kernels);
    for (std::size_t i = 0; i < kernels.size(); ++i) {
      launches_[kernels[i] - schedule_.kernels.data()] = std::move(launches[i]);
    }
  }
}

void Plan::allocate(int buffer) {
  const Schedule::Buffer& wanted = schedule_.buffers[buffer];
  memory_[buffer] = devices_[wanted.device].allocate(wanted.bytes);
}

/// The device that does a step: for a transfer, the end that is not the host.
int Plan::worker_of(const Schedule::Step& step) const {
  const int device = schedule_.buffers[step.output].device;
  return step.kernel < 0 && device == host_device ? schedule_.buffers[step.inputs[0]].device
                                                  : device;
}

void Plan::feed(const FeedSource& source) {
  for (const int buffer : fed_buffers_) {
    memory_[buffer] =
        source(program_[schedule_.buffers[buffer].given].as<prim::Input>()->index).storage();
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
  // A result that the caller still holds keeps its memory.
  for (const int result : schedule_.results) {
    if (schedule_.buffers[result].written >= Phase::Compute && memory_[result].use_count() > 1)
      allocate(result);
  }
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
  for (std::size_t i = 0; i < program_.outputs.size(); ++i) {
    const Tensor result(program_[program_.outputs[i]].type, memory_[schedule_.results[i]]);
    // Strings point into the feeds and constants, which a result must be able to outlive.
    results.push_back(result.dtype() == DType::String ? result.clone() : result);
  }
  return results;
}

std::vector<Tensor> Plan::run(const FeedSource& source) {
  feed(source);
  compute();
  return fetch();
}

void Plan::run_phase(Phase phase) {
  const auto steps = std::ranges::equal_range(schedule_.steps, phase, {}, &Schedule::Step::phase);
  const std::size_t begin = steps.begin() - schedule_.steps.begin();
  const std::size_t end = begin + steps.size();
  try {
    for (std::size_t index = begin; index < end; ++index) run_step(index);
  } catch (const KernelFault& fault) {
    // Leave nothing behind for the next plan: no queued work, no second fault and no timing.
    for (const int device : devices_in_use_) devices_[device].abandon();
    throw explain(fault, program_.origins[fault.origin]);
  }
  if (devices_.options().profile) collect_timings(begin, end);
}

void Plan::run_step(std::size_t index) {
  const Schedule::Step& step = schedule_.steps[index];
  std::byte* output = memory_[step.output].get();
  if (step.kernel >= 0) {
    arguments_.clear();
    for (const int input : step.inputs) arguments_.push_back(memory_[input].get());
    return launches_[step.kernel]->run(arguments_, output);
  }
  std::byte* input = memory_[step.inputs[0]].get();
  const std::size_t bytes = program_[step.value].type.bytes();
  Device& device = devices_[worker_of(step)];
  if (schedule_.buffers[step.output].device == host_device) {
    device.download(input, {output, bytes});
  } else {
    device.upload({input, bytes}, output);
  }
}

void Plan::collect_timings(std::size_t begin, std::size_t end) {
  for (const int device : devices_in_use_) {
    const std::vector<double> measured = devices_[device].take_timings();
    std::size_t next = 0;
    for (std::size_t index = begin; index < end; ++index) {
      if (worker_of(schedule_.steps[index]) != device) continue;
      timings_[index].milliseconds += measured.at(next++);
      ++timings_[index].calls;
    }
  }
}

void Plan::forget_timings(Phase phase) {
  for (std::size_t index = 0; index < timings_.size(); ++index) {
    if (schedule_.steps[index].phase == phase) timings_[index] = {};
  }
}

std::vector<Tensor> run_on_host(Program program, DeviceCatalog& devices,
                                const Plan::FeedSource& source) {
  Placement placement = Placement::on_host(program);
  return Plan(std::move(program), std::move(placement), devices, {}).run(source);
}

}  // namespace tsrun

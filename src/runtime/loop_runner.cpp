#include "runtime/loop_runner.h"

#include <cstring>

#include "core/error.h"
#include "runtime/trip_limit.h"

namespace tsrun {

LoopRunner::LoopRunner(const Plan& outer, ValueId loop, DeviceCatalog& devices, bool fuse,
                       bool is_constant)
    : loop_(*outer.program()[loop].as<prim::Loop>()),
      is_constant_(is_constant),
      device_(devices[outer.placement().device_of[outer.program()[loop].origin]]),
      iterations_(devices[host_device], sizeof(std::int64_t)) {
  const Program& program = outer.program();
  for (std::size_t i = 0; i < loop_.sliced; ++i) {
    rows_.emplace_back(device_,
                       program[program[loop].inputs[loop_.carried + i]].type.bytes() / loop_.trips);
  }
  for (std::size_t i = 0; i < loop_.carried; ++i)
    spares_.emplace_back(device_, program[program[loop].inputs[i]].type.bytes());
  Program part = needed_part(outer, loop);
  Placement placement = place_body(part, outer.placement(), device_.spec(), devices);
  body_ = std::make_unique<Plan>(std::move(part), std::move(placement), devices,
                                 FusionOptions{fuse, true});
}

/// The body, with only the stacks and effects that the outer program uses.
Program LoopRunner::needed_part(const Plan& outer, ValueId loop) {
  Program part = *loop_.body;
  const auto home = static_cast<OriginId>(part.origins.size());
  part.origins.push_back(outer.program().origin_of(loop));
  part.origins.back().device = {};
  part.origins.back().result = -1;
  for (Instruction& instruction : part.instructions) {
    if (instruction.as<prim::Input>() != nullptr) instruction.origin = home;
  }

  for (std::size_t i = 0; i < loop_.carried; ++i) part.kept.push_back({part.outputs[i], home, i});
  part.effects.clear();
  for (const Kernel& kernel : outer.schedule().kernels) {
    const auto* result = outer.program()[kernel.output].as<prim::Result>();
    if (result == nullptr || kernel.inputs[0] != loop) continue;
    if (!result->output) {
      part.effects = loop_.body->effects;
    } else if (*result->output >= loop_.carried) {
      part.kept.push_back({part.outputs[*result->output], home, *result->output});
      stacks_.push_back({*result->output, result->type.bytes() / loop_.trips,
                         device_.allocate(result->type.bytes())});
    }
  }
  part.outputs.erase(part.outputs.begin(), part.outputs.end() - (loop_.stops ? 1 : 0));
  return part;
}

std::int64_t LoopRunner::run(const std::vector<DeviceMemory>& inputs) {
  inputs_ = inputs;

  std::int64_t trips = 0;
  for (bool goes_on = true; goes_on; ++trips) {
    if (loop_.stops && most_trips > 0 && trips == most_trips) {
      throw Error("a loop has not ended after ", trips, " trips on random feeds")
          .as(Error::Kind::Runtime)
          .hint("give it real ones with -i");
    }
    goes_on = run_trip(loop_.reverse ? loop_.trips - 1 - trips : trips) &&
              (loop_.stops || trips + 1 < loop_.trips);
  }
  // A value that was only passed along is still in the outer plan's memory, which that will reuse.
  for (std::size_t i = 0; i < loop_.carried; ++i) {
    if (std::ranges::count(inputs, inputs_[i]) == 0) continue;
    DeviceMemory own = spares_[i].next();
    device_.copy({inputs_[i].get()}, {own.get()}, spares_[i].bytes());
    inputs_[i] = std::move(own);
  }
  body_->finish();
  return trips;
}

bool LoopRunner::run_trip(std::int64_t iteration) {
  body_->feed([&](const prim::Input& input, int /*device*/) {
    if (input.source == prim::Input::Source::Step) {
      DeviceMemory number = iterations_.next();
      std::memcpy(number.get(), &iteration, sizeof iteration);
      return number;
    }
    if (input.index < loop_.carried || input.index >= loop_.carried + loop_.sliced)
      return inputs_[input.index];
    DeviceMemory row = rows_[input.index - loop_.carried].next();
    const std::size_t bytes = input.type.bytes();
    device_.copy({inputs_[input.index].get(), iteration * bytes}, {row.get()}, bytes);
    return row;
  });
  body_->compute_trip();
  for (std::size_t i = 0; i < loop_.carried; ++i) inputs_[i] = body_->kept(i).memory;
  for (std::size_t i = 0; i < stacks_.size(); ++i) {
    const auto& [output, bytes, memory] = stacks_[i];
    device_.copy({body_->kept(loop_.carried + i).memory.get()}, {memory.get(), iteration * bytes},
                 bytes);
  }
  return !loop_.stops || body_->fetch()[0].elements<bool>()[0];
}

void LoopRunner::copy_result(const prim::Result& result, std::byte* to) {
  if (!result.output) return;
  const DeviceMemory& from =
      *result.output < loop_.carried
          ? inputs_[*result.output]
          : std::ranges::find(stacks_, *result.output, &Stack::output)->memory;
  device_.copy({from.get()}, {to}, result.type.bytes());
}

}  // namespace tsrun

#include "runtime/loop_runner.h"

#include <cstring>

#include "core/error.h"

namespace tsrun {

LoopRunner::LoopRunner(const Plan& outer, const Schedule::Step& step, Context& context, bool fuse,
                       Workspace& workspace)
    : loop_(*outer.program()[step.value].as<prim::Loop>()),
      context_(context),
      is_constant_(step.phase == Phase::Setup),
      device_(context.devices[outer.placement().device_of[outer.program()[step.value].origin]]),
      rows_(loop_.sliced, Recycler(device_)),
      spares_(loop_.carried, Recycler(device_)),
      iterations_(context.devices[host_device]) {
  find_growth(outer.program(), step.value);
  Program part = needed_part(outer, step.value);
  const FusionOptions fusion{fuse, true};
  Placement placement =
      place_body(part, outer.placement(), device_.spec(), context.devices, fusion);
  body_ =
      std::make_unique<Plan>(std::move(part), std::move(placement), context, fusion, &workspace);
  // A value that a trip has made, and that is carried only once, may be written by the next trip.
  const Schedule& schedule = body_->schedule();
  const std::span carried = std::span(schedule.kept).first(loop_.carried);
  for (const int buffer : carried)
    is_donated_.push_back(schedule.buffers[buffer].written == Phase::Compute &&
                          std::ranges::count(carried, buffer) == 1);
}

void LoopRunner::find_growth(const Program& outer, ValueId loop) {
  first_sizes_ = next_sizes_ = Dims(loop_.binds.size());
  for (std::size_t i = 0; i < loop_.carried; ++i) {
    const Dims& shape = loop_.carried_type(i).shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::size_t place =
          std::ranges::find(loop_.binds, shape[axis].symbol()) - loop_.binds.begin();
      if (place == loop_.binds.size()) continue;
      first_sizes_[place] = outer[outer[loop].inputs[i]].type.shape[axis];
      next_sizes_[place] = (*loop_.body)[loop_.body->outputs[i]].type.shape[axis];
    }
  }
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
      stacks_.push_back({*result->output, part[part.outputs[*result->output]].type.bytes(), {}});
    }
  }
  part.outputs.erase(part.outputs.begin(), part.outputs.end() - (loop_.stops ? 1 : 0));
  return part;
}

std::optional<std::int64_t> LoopRunner::run(const std::vector<DeviceMemory>& inputs,
                                            Bindings& sizes) {
  inputs_.clear();
  for (const DeviceMemory& input : inputs) inputs_.push_back({input});
  sizes_ = sizes;
  for (std::size_t i = 0; i < first_sizes_.size(); ++i)
    sizes_.bind(loop_.binds[i], sizes(first_sizes_[i]));
  const std::int64_t count = sizes(loop_.trips);
  for (Stack& stack : stacks_) stack.block.reserve(device_, sizes(stack.row_bytes * count));

  std::int64_t trips = 0;
  for (bool goes_on = loop_.stops || count > 0; goes_on; ++trips) {
    if (loop_.stops && context_.most_trips > 0 && trips == context_.most_trips) {
      throw Error("a loop has not ended after ", trips, " trips on random feeds")
          .as(Error::Kind::Runtime)
          .hint("give it real ones with -i");
    }
    if (!run_trip(loop_.reverse ? count - 1 - trips : trips)) return std::nullopt;
    goes_on = loop_.stops ? body_->fetch()[0].elements<bool>()[0] : trips + 1 < count;
  }
  for (const Symbol* symbol : loop_.binds) sizes.bind(symbol, sizes_(symbol));
  // A value that was only passed along is still in the outer plan's memory, which that will reuse.
  for (std::size_t i = 0; i < loop_.carried; ++i) {
    if (std::ranges::count(inputs, inputs_[i].memory) == 0) continue;
    const std::size_t bytes = sizes_(loop_.carried_type(i).bytes());
    Block own = spares_[i].next(bytes);
    copy({inputs_[i].memory.get()}, {own.memory.get()}, bytes);
    inputs_[i] = std::move(own);
  }
  body_->finish();
  return trips;
}

Block LoopRunner::input_for(const prim::Input& input, std::int64_t iteration) {
  if (input.source == prim::Input::Source::Step) {
    const DeviceMemory number = iterations_.next(sizeof iteration).memory;
    std::memcpy(number.get(), &iteration, sizeof iteration);
    return {number};
  }
  if (input.index < loop_.carried || input.index >= loop_.carried + loop_.sliced)
    return inputs_[input.index];
  const std::size_t bytes = sizes_(input.type.bytes());
  const DeviceMemory row = rows_[input.index - loop_.carried].next(bytes).memory;
  copy({inputs_[input.index].memory.get(), iteration * bytes}, {row.get()}, bytes);
  return {row};
}

bool LoopRunner::run_trip(std::int64_t iteration) {
  body_->feed([&](const prim::Input& input, int /*device*/) { return input_for(input, iteration); },
              sizes_);
  if (!body_->compute_trip()) return false;
  for (std::size_t i = 0; i < stacks_.size(); ++i) {
    const std::size_t bytes = sizes_(stacks_[i].row_bytes);
    copy({body_->kept_block(loop_.carried + i).memory.get()},
         {stacks_[i].block.memory.get(), iteration * bytes}, bytes);
  }
  carry_on();
  return true;
}

void LoopRunner::carry_on() {
  for (std::size_t i = 0; i < loop_.carried; ++i) {
    inputs_[i] = body_->kept_block(i);
    if (!is_donated_[i]) inputs_[i].capacity = 0;
  }
  for (std::size_t i = 0; i < next_sizes_.size(); ++i)
    sizes_.bind(loop_.binds[i], body_->sizes()(next_sizes_[i]));
}

void LoopRunner::copy(Address from, Address to, std::size_t bytes) {
  if (bytes > 0) device_.copy(from, to, bytes);
}

void LoopRunner::copy_result(const prim::Result& result, std::byte* to, const Bindings& sizes) {
  if (!result.output) return;
  const Block& from = *result.output < loop_.carried
                          ? inputs_[*result.output]
                          : std::ranges::find(stacks_, *result.output, &Stack::output)->block;
  copy({from.memory.get()}, {to}, sizes(result.type.bytes()));
}

}  // namespace tsrun

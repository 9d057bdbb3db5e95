#include "runtime/run.h"

#include <cstring>

namespace tsrun {

Block Session::Run::operator()(const prim::Input& input, int device) {
  switch (input.source) {
    case prim::Input::Source::Feed: return {feed(input.index).storage()};
    case prim::Input::Source::Variable: {
      const Block block = session_.variables_.memory_on(device, input.index);
      return donates_variables ? block : Block{block.memory};
    }
    case prim::Input::Source::Carried:
      return {Carrier(session_.context_.devices, session_.profiler())
                  .bring_to(device, carried_.at(input.index), sizes(input.type),
                            "(an earlier result)")};
    case prim::Input::Source::Step: break;
  }
  if (steps) return {steps->storage()};
  const DeviceMemory step = session_.step_memory_.next(sizeof session_.step_).memory;
  std::memcpy(step.get(), &session_.step_, sizeof session_.step_);
  return {step};
}

/// A feed is converted when it is first needed, so that those which are not needed are ignored.
const Tensor& Session::Run::feed(std::size_t index) {
  if (converted_[index]) return *converted_[index];
  const auto& [port, type, literal] = types[index];
  try {
    return *(converted_[index] = convert(feeds_[index].literal, type.dtype));
  } catch (Error& error) {
    error.within(cat("the feed for '", feeds_[index].name, "' must be ", type.dtype))
        .at(session_.graph_[port.node].span);
    error.hint("a feed is converted only if no value changes, or from one float type to another");
    throw;
  }
}

void Session::Run::adopt(const Signature& signature, const Bindings& feed_sizes) {
  if (!guards.empty() && signature_ == signature) return;
  guards.clear();
  carried_.clear();
  sizes = feed_sizes;
  adopted_ = &signature;
}

bool Session::Run::passes(const Lowered& lowered) {
  const auto all_hold = [&](const std::vector<Condition>& conditions) {
    return std::ranges::all_of(conditions, std::cref(sizes));
  };
  for (std::size_t i = 0; const ValueGuard& wanted : lowered.value_guards) {
    if (!all_hold(wanted.size_guards)) return false;
    if (i == guards.size() && !add_guard(wanted.size_guards, wanted.plan)) return false;
    if (!identical(guards[i++].value, wanted.value)) return false;
  }
  return all_hold(lowered.size_guards);
}

bool Session::Run::add_guard(std::vector<Condition> size_guards,
                             const std::shared_ptr<Plan>& plan) {
  if (guards.empty()) signature_ = *adopted_;
  const std::optional<std::vector<Tensor>> outputs = plan->run(std::ref(*this), sizes);
  has_failed_check = !outputs;
  if (has_failed_check) return false;
  guards.push_back({std::move(size_guards), plan, outputs->front()});
  sizes = plan->sizes();
  for (std::size_t i = 0; const Kept& kept : plan->program().kept)
    carried_[kept.key] = plan->kept(i++);
  return true;
}

}  // namespace tsrun

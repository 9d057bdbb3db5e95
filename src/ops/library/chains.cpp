// Unlike a loop, a chain is always unrolled, so that each trip may have weights of its own.

#include "ops/library/chains.h"

#include "ops/call.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

using namespace params;

constexpr std::int64_t most_trips = 100'000;

Datum chain(Call& call) {
  const Datum& function = call.datum("fn");
  const Arity arity = call.context().arity(function);
  if (arity.most == 0)
    throw call.error("fn", "must name a function, such as block(x, i)")
        .hint("functions are declared under `functions`");
  const std::int64_t times = call.integer("times");
  if (times < 0 || times > most_trips)
    throw call.error("times", "must be from 0 to ", most_trips, ", not ", times);
  const ChainLayout layout(arity, call.datum("args"));
  if (call.has("args") && arity.least < items_of(call.datum("args")).size() + 2)
    throw call.error("args",
                     "needs a parameter without a default for each, after those for x and i");
  const bool has_several = layout.states() > 1;
  Datum state = call.datum("x");
  const auto require_states = [&](std::string_view from, std::string_view verb) {
    if (!has_several || items_of(state).size() == layout.states()) return;
    throw call
        .error(from, verb, counted(std::ssize(items_of(state)), "value"),
               ", but the function takes ", layout.states(), " before the number of the trip")
        .hint("further parameters take args=[...], or have defaults");
  };
  require_states("x", "is ");
  for (std::int64_t trip = 0; trip < times; ++trip) {
    state = call.context().invoke_link(
        function, layout.arguments(has_several ? state.items : std::vector{state}, trip), trip);
    require_states("fn", "gives ");
  }
  return state;
}

}  // namespace

ChainLayout::ChainLayout(Arity arity, const Datum& more)
    : more_(more.is(Datum::Kind::None) ? std::span<const Datum>() : items_of(more)),
      states_(std::max(arity.least, more_.size() + 2) - more_.size() - 1),
      has_trip_(arity.least > 1) {}

std::vector<Datum> ChainLayout::arguments(std::vector<Datum> states, std::int64_t trip) const {
  if (has_trip_) states.emplace_back(Literal{Tensor::scalar(trip), false});
  states.insert(states.end(), more_.begin(), more_.end());
  return states;
}

void add_chain_ops(Registry& ops) {
  ops.add({.name = "chain",
           .doc = "Replaces x by fn(x, i, args...) for each i from 0 to times - 1. Each trip has "
                  "its own variables, and i is known before the run. A list x is several values if "
                  "fn has a parameter for each.",
           .params = {callee("fn"), tensors("x").apart(), integer("times"),
                      tensors("args").apart().keyword().or_none()},
           .lower = chain},
          {"chain(append, 9, times=3)", "9012",
           "functions:\n"
           "  append(x, i): 10 * x + i"});
  ops.add({.name = "is_none",
           .doc = "Whether x is None. A function can use it to tell whether a parameter with the "
                  "default None was left out.",
           .params = {tensors("x").or_none()},
           .lower =
               [](Call& call) {
                 return Datum(Literal{Tensor::scalar(!call.has("x")), false});
               }},
          {"[is_none(None), is_none(0)]", "[true, false]"});
}

}  // namespace tsrun

// Learning rates that change with the step.

#include <numbers>

#include "ops/registry.h"

namespace tsrun {
namespace {

using namespace params;

Datum exponential_decay(Call& call) {
  const Value rate = call.tensor("learning_rate");
  const Value periods =
      call.number_as("global_step", rate.dtype()) / call.number_as("decay_steps", rate.dtype());
  const Value exponent = call.flag("staircase") ? map(Scalar::Floor, {periods}) : periods;
  return rate * map(Scalar::Power, {call.number_as("decay_rate", rate.dtype()), exponent});
}

/// From 0 to 1. A phase without steps is over from its start.
Value part_done(Value steps, Value length) {
  const Value done = map(Scalar::Maximum, {steps, scalar_like(steps, 0)});
  return select(done < length, done / map(Scalar::Maximum, {length, scalar_like(length, 1)}),
                scalar_like(done, 1));
}

Datum warm_up(Call& call) {
  const Value given = call.tensor("learning_rate");
  const Value rate = widen(given);
  return cast(rate * part_done(call.number_as("global_step", rate.dtype()),
                               call.number_as("warmup_steps", rate.dtype())),
              given.dtype());
}

Datum cosine_decay(Call& call) {
  const Value given = call.tensor("learning_rate");
  const Value rate = widen(given);
  const auto number = [&](std::string_view name) { return call.number_as(name, rate.dtype()); };
  const Value step = number("global_step");
  const Value warm = number("warmup_steps");
  const Value last = number("final_rate");
  const Value angle = part_done(step - warm, number("total_steps") - warm) * std::numbers::pi;
  const Value falling = last + (rate - last) * (map(Scalar::Cos, {angle}) + 1) * 0.5;
  return cast(select(step < warm, rate * part_done(step, warm), falling), given.dtype());
}

}  // namespace

void add_schedule_ops(Registry& ops) {
  const auto operand = [](std::string_view name) { return tensor(name, dtypes::numbers).apart(); };
  const auto rate = tensor("learning_rate", dtypes::floats);
  ops.add({.name = "exponential_decay",
           .doc = "learning_rate * decay_rate ** (global_step / decay_steps). With `staircase` the "
                  "exponent is rounded down.",
           .params = {rate, operand("global_step"), operand("decay_steps"), operand("decay_rate"),
                      flag("staircase")},
           .lower = exponential_decay},
          {"exponential_decay(0.1, [0, 100, 200], 100, 0.5)", "[0.1, 0.05, 0.025]"});
  ops.add(
      {.name = "warm_up",
       .doc = "Rises evenly from 0 at step 0 to learning_rate at warmup_steps, and stays there.",
       .params = {rate, operand("global_step"), operand("warmup_steps")},
       .lower = warm_up},
      {"warm_up(0.1, [0, 50, 100, 200], 100)", "[0.0, 0.05, 0.1, 0.1]"});
  ops.add({.name = "cosine_decay",
           .doc = "Rises as warm_up does, then falls along half a cosine to final_rate at "
                  "total_steps, and stays there.",
           .params = {rate, operand("global_step"), operand("total_steps"),
                      operand("warmup_steps").keyword().otherwise(0.0),
                      operand("final_rate").keyword().otherwise(0.0)},
           .lower = cosine_decay},
          {"cosine_decay(0.1, [0, 50, 100], 100, final_rate=0.02)", "[0.1, 0.06, 0.02]"});
}

}  // namespace tsrun

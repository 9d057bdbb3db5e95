// Conditionals and loops.

#include "core/scoped_value.h"
#include "formats/export/steps.h"

namespace tsrun::exporting {

void Steps::count_repeated(std::int64_t steps) {
  constexpr std::int64_t most_repeated_steps = 1'000'000;
  writing_.repeated_steps += steps;
  if (writing_.repeated_steps > most_repeated_steps)
    throw Unsupported{"its trips or branches are too many to write out"};
}

/// The choices that one conditional has made become the results of one branching op.
Steps::Held Steps::add_choice(std::span<const ValueId> later) {
  const auto is_free = [&](ValueId id) {
    return needs_.folded(id) != nullptr || program_[id].inputs.empty();
  };
  const bool is_plain = program_[id_].binds().empty();
  if (is_plain &&
      (!target_.can_branch() || std::ranges::all_of(missing_for({input(1), input(2)}), is_free)))
    return add_selection();
  if (!target_.can_branch()) throw Unsupported{"its branches are nested too deep for the format"};

  const auto is_earlier = [&](ValueId id) { return id < id_ || needs_.folded(id) != nullptr; };
  std::vector<ValueId> choices = {id_};
  for (const ValueId id : later) {
    const Instruction& step = program_[id];
    if (step.as<prim::Choose>() != nullptr && step.inputs[0] == input(0) && !is_done(id) &&
        needs_.folded(id) == nullptr && std::ranges::all_of(step.inputs, is_earlier))
      choices.push_back(id);
  }
  const Refs results = target_.branch(
      in(0).ref, [&] { return write_branch(choices, 1); },
      [&] { return write_branch(choices, 2); });
  for (std::size_t i = 0; i < choices.size(); ++i) {
    const Instruction& choice = program_[choices[i]];
    sizes_.bind(choice.binds(), results[i], choice.type.shape);
    if (i > 0) hold(choices[i], {{results[i], choice.type.shape}});
  }
  return whole(results[0]);
}

/// Computes both sides.
Steps::Held Steps::add_selection() {
  const ScopedValue speculating(is_speculating_, true);
  write({input(1), input(2)});
  return elementwise(Scalar::Select);
}

Refs Steps::write_branch(const std::vector<ValueId>& choices, std::size_t side) {
  std::vector<ValueId> values;
  values.reserve(choices.size());
  for (const ValueId choice : choices) values.push_back(program_[choice].inputs[side]);
  const std::size_t before = done_.size();
  Refs results = write(values);
  for (; done_.size() > before; done_.pop_back()) {
    held_[done_.back()].reset();
    forgotten_.insert(done_.back());
  }
  return results;
}

/// Its own value is the number of trips.
Steps::Held Steps::add(const prim::Loop& loop) {
  const Needs::Loop& used = needs_.loop(id_);
  if (!loop.stops && used.carried.empty() && used.rows.empty())
    return whole(sizes_.scalar(loop.trips));
  Refs inputs(used.takes.size(), absent);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (used.takes[i]) inputs[i] = in(i).ref;
  }
  Refs initial;
  for (const std::size_t index : used.carried) initial.push_back(inputs[index]);
  const Refs results =
      target_.has_loops() ? write_loop(id_, inputs, initial) : unroll(id_, inputs, initial);
  bind_growing(id_, results);
  auto next = results.begin();
  for (const std::size_t output : used.carried) results_[{id_, output}] = *next++;
  const Ref trips = loop.stops ? *next++ : sizes_.scalar(loop.trips);
  for (const std::size_t output : used.rows) results_[{id_, output}] = *next++;
  return whole(trips);
}

Steps::Held Steps::add(const prim::Result& result) {
  if (!result.output) throw Unsupported{"it has effects, and no value"};
  const auto& loop = *program_[input(0)].as<prim::Loop>();
  Ref made = results_.at({input(0), *result.output});
  if (*result.output < loop.carried) return whole(made);
  // A runtime cannot tell the shape of the rows if there are none.
  if (!surely(shape()[0] > 0)) made = target_.reshape(made, sizes_.vector(shape()));
  return loop.reverse ? Held{arrays_.flip({made, shape()}, 0)} : whole(made);
}

void Steps::bind_growing(ValueId id, const Refs& carried) {
  const auto& loop = *program_[id].as<prim::Loop>();
  for (std::size_t i = 0; const std::size_t index : needs_.loop(id).carried)
    sizes_.bind(loop.binds, carried[i++], loop.carried_type(index).shape);
}

/// `iteration` counts up, even in a loop that goes in reverse.
TripRefs Steps::write_trip(ValueId id, const Refs& inputs, Ref iteration, const Refs& carried) {
  const auto& loop = *program_[id].as<prim::Loop>();
  const Needs::Loop& used = needs_.loop(id);
  if (loop.reverse)
    iteration = target_.map(Scalar::Subtract, {sizes_.scalar(loop.trips - 1), iteration});
  bind_growing(id, carried);
  const auto supply = [&](const prim::Input& input, const Origin& /*origin*/) {
    if (input.source == prim::Input::Source::Step) return iteration;
    if (input.index < loop.carried)
      return carried[std::ranges::find(used.carried, input.index) - used.carried.begin()];
    const Ref outer = inputs[input.index];
    return input.index < loop.carried + loop.sliced ? target_.gather(outer, iteration, 0) : outer;
  };
  const Refs made = Steps(writing_, *used.body, supply).write(used.body->program().outputs);
  const auto rows = made.begin() + std::ssize(used.carried);
  return {{made.begin(), rows},
          {rows, rows + std::ssize(used.rows)},
          loop.stops ? std::optional(made.back()) : std::nullopt};
}

/// A loop that stops by itself carries one more value, which counts its trips.
Refs Steps::write_loop(ValueId id, const Refs& inputs, Refs initial) {
  const auto& loop = *program_[id].as<prim::Loop>();
  if (loop.stops) initial.push_back(target_.integer(0));
  const auto body = [&](Ref iteration, const Refs& carried) {
    TripRefs made = write_trip(id, inputs, iteration, carried);
    if (loop.stops)
      made.carried.push_back(target_.map(Scalar::Add, {iteration, target_.integer(1)}));
    return made;
  };
  return target_.loop(loop.stops ? std::nullopt : std::optional(sizes_.scalar(loop.trips)), initial,
                      body);
}

Refs Steps::unroll(ValueId id, const Refs& inputs, Refs carried) {
  const auto& loop = *program_[id].as<prim::Loop>();
  const Needs::Loop& used = needs_.loop(id);
  if (loop.stops)
    throw Unsupported{"the loop runs until a condition fails, which only ONNX export can write"};
  if (!loop.trips.is_fixed())
    throw Unsupported{"the number of its trips is open, which only ONNX export can write", true};
  count_repeated(std::min<std::int64_t>(loop.trips.fixed(), INT32_MAX) *
                 std::max(used.body->program().size(), 1));
  std::vector<Refs> stacks(used.rows.size());
  for (std::int64_t trip = 0; trip < loop.trips.fixed(); ++trip) {
    const TripRefs made = write_trip(id, inputs, target_.integer(trip), carried);
    carried = made.carried;
    for (std::size_t i = 0; i < stacks.size(); ++i) {
      const Dims& row = (*loop.body)[loop.body->outputs[used.rows[i]]].type.shape;
      stacks[i].push_back(arrays_.reshape({made.rows[i], row}, joined({1}, row)).ref);
    }
  }
  for (const Refs& rows : stacks)
    carried.push_back(rows.size() == 1 ? rows[0] : target_.concat(rows, 0));
  return carried;
}

}  // namespace tsrun::exporting

#include "ir/loop.h"

#include <map>

#include "ir/algebra.h"

namespace tsrun {
namespace {

/// For each instruction from the first placeholder on, whether the body must compute it: it
/// depends on a placeholder, or is needed only under a condition that the body decides.
std::vector<bool> find_inside(const Program& program, ValueId first, ValueId placeholders,
                              const std::vector<ValueId>& roots) {
  std::vector<bool> inside(program.size() - first);
  for (ValueId id = first; id < program.size(); ++id) {
    inside[id - first] =
        id - first < placeholders || std::ranges::any_of(program[id].inputs, [&](ValueId in) {
          return in >= first && inside[in - first];
        });
  }
  std::vector<bool> is_eager(inside.size());
  const auto need = [&](ValueId id) {
    if (id >= first) is_eager[id - first] = true;
  };
  std::ranges::for_each(roots, need);
  for (ValueId id = program.size(); id-- > first;) {
    const Instruction& instruction = program[id];
    if (is_eager[id - first]) {
      const std::size_t count =
          inside[id - first] ? instruction.eager_inputs() : instruction.inputs.size();
      std::for_each_n(instruction.inputs.begin(), count, need);
    } else {
      // Inputs, an outer loop's placeholders and what a gradient is asked for must stay as they
      // are.
      inside[id - first] = inside[id - first] ||
                           (!instruction.inputs.empty() && instruction.as<prim::Mark>() == nullptr);
    }
  }
  // A loop and its results cannot be parted.
  for (ValueId id = first; id < program.size(); ++id) {
    if (program[id].as<prim::Result>() == nullptr) continue;
    const ValueId loop = program[id].inputs[0];
    inside[id - first] = loop >= first && inside[loop - first];
  }
  return inside;
}

/// Cuts the body out of the builder's program, and adds what it captures to `inputs`.
Program cut_body(Builder& builder, Value iteration, const std::vector<ValueId>& roots,
                 std::vector<Value>& inputs) {
  const Program& program = builder.program();
  const ValueId first = iteration.id();
  const auto placeholders = static_cast<ValueId>(inputs.size()) + 1;
  const std::vector<bool> inside = find_inside(program, first, placeholders, roots);
  return extract(program, roots, [&](ValueId id) -> std::optional<prim::Input> {
    const Instruction& instruction = program[id];
    if (id == first) return prim::Input{prim::Input::Source::Step, 0, instruction.type};
    if (id > first && id < first + placeholders) {
      return prim::Input{prim::Input::Source::Carried, static_cast<std::size_t>(id - first - 1),
                         instruction.type};
    }
    const bool is_free = instruction.is_view() || instruction.as<prim::Constant>() != nullptr ||
                         instruction.as<prim::Iota>() != nullptr;
    if (is_free || (id > first && inside[id - first])) return std::nullopt;
    inputs.emplace_back(builder, id);
    return prim::Input{prim::Input::Source::Carried, inputs.size() - 1, instruction.type};
  });
}

Trip make_placeholders(Builder& builder, const LoopOptions& options) {
  Trip trip{builder.emit(prim::Placeholder{{DType::Int64, {}}})};
  for (const Value initial : options.initial)
    trip.carried.push_back(builder.emit(prim::Placeholder{initial.type()}));
  for (const Value whole : options.sliced) {
    trip.rows.push_back(
        builder.emit(prim::Placeholder{{whole.dtype(), part_of(whole.shape(), 1, whole.rank())}}));
  }
  return trip;
}

}  // namespace

LoopResult emit_loop(Builder& builder, const LoopOptions& options,
                     const std::function<TripResult(const Trip&)>& body) {
  const OriginId origin = builder.origin();
  const Trip trip = make_placeholders(builder, options);
  const TripResult made = body(trip);
  builder.resume(origin);
  if (!std::ranges::equal(made.carried, trip.carried, {}, &Value::type, &Value::type))
    throw NotFixed();

  // Each trip's carried values can be stacked too, for a gradient. A stack that nothing uses is
  // never made.
  std::vector<ValueId> roots;
  for (const auto* values : {&made.carried, &made.rows}) {
    for (const Value value : *values) roots.push_back(value.id());
  }
  for (const Value value : trip.carried) roots.push_back(value.id());
  if (made.goes_on) roots.push_back(made.goes_on->id());
  if (made.token) roots.push_back(made.token->id());

  std::vector<Value> inputs = options.initial;
  inputs.insert(inputs.end(), options.sliced.begin(), options.sliced.end());
  auto program = std::make_shared<Program>(cut_body(builder, trip.iteration, roots, inputs));
  if (made.token) {
    program->effects = {program->outputs.back()};
    program->outputs.pop_back();
  }
  const Value loop =
      builder.emit(prim::Loop{program, options.initial.size(), options.sliced.size(),
                              options.trips.value_or(0), !options.trips, options.reverse},
                   inputs);
  LoopResult result;
  std::size_t output = 0;
  for (const Value value : made.carried)
    result.carried.push_back(builder.emit(prim::Result{output++, value.type()}, {loop}));
  for (const Value row : made.rows) {
    const TensorType type{row.dtype(), joined({*options.trips}, row.shape())};
    result.stacked.push_back(builder.emit(prim::Result{output++, type}, {loop}));
  }
  if (made.token)
    result.token = builder.emit(prim::Result{std::nullopt, made.token->type()}, {loop});
  return result;
}

std::vector<Value> replay(const Program& body, Value iteration, const std::vector<Value>& inputs) {
  std::vector<Value> values;
  values.reserve(body.size());
  for (const Instruction& instruction : body.instructions) {
    if (const auto* input = instruction.as<prim::Input>()) {
      values.push_back(input->source == prim::Input::Source::Step ? iteration
                                                                  : inputs[input->index]);
      continue;
    }
    std::vector<Value> operands;
    operands.reserve(instruction.inputs.size());
    for (const ValueId input : instruction.inputs) operands.push_back(values[input]);
    values.push_back(iteration.builder().emit(instruction.primitive, operands));
  }
  std::vector<Value> outputs;
  outputs.reserve(body.outputs.size());
  for (const ValueId output : body.outputs) outputs.push_back(values[output]);
  return outputs;
}

}  // namespace tsrun

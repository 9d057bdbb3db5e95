#include "ir/program.h"

#include <map>

namespace tsrun {

bool Instruction::varies() const {
  if (const auto* host = as<prim::Host>()) return host->call->has_effect;
  if (const auto* loop = as<prim::Loop>()) return !loop->body->effects.empty();
  return as<prim::Input>() != nullptr || as<prim::Placeholder>() != nullptr;
}

bool Instruction::is_view() const {
  return as<prim::Reshape>() != nullptr || as<prim::Transpose>() != nullptr ||
         as<prim::Broadcast>() != nullptr || as<prim::Slice>() != nullptr ||
         as<prim::Unfold>() != nullptr;
}

std::size_t Instruction::eager_inputs() const {
  const auto* group = as<prim::Group>();
  const bool is_conditional =
      as<prim::Choose>() != nullptr || (group != nullptr && group->is_conditional);
  return is_conditional ? 1 : inputs.size();
}

std::vector<ValueId> Program::roots() const {
  std::vector<ValueId> all = outputs;
  for (const Kept& one : kept) all.push_back(one.value);
  all.insert(all.end(), effects.begin(), effects.end());
  return all;
}

ValueId Program::storage_of(ValueId id) const {
  while (instructions[id].as<prim::Reshape>() != nullptr) id = instructions[id].inputs[0];
  return id;
}

std::vector<int> count_uses(const Program& program) {
  std::vector<int> uses(program.size());
  for (const ValueId root : program.roots()) ++uses[root];
  for (ValueId id = program.size(); id-- > 0;) {
    if (uses[id] == 0) continue;
    for (const ValueId input : program[id].inputs) ++uses[input];
  }
  return uses;
}

std::vector<bool> find_constants(const Program& program) {
  std::vector<bool> constant(program.size());
  for (ValueId id = 0; id < program.size(); ++id) {
    constant[id] =
        !program[id].varies() &&
        std::ranges::all_of(program[id].inputs, [&](ValueId in) { return constant[in]; });
  }
  return constant;
}

Program extract(const Program& program, const std::vector<ValueId>& outputs, const Cut& cut) {
  std::map<ValueId, Instruction> needed;
  for (std::vector<ValueId> stack = outputs; !stack.empty();) {
    const ValueId id = stack.back();
    stack.pop_back();
    const auto [entry, is_new] = needed.try_emplace(id, program[id]);
    if (!is_new) continue;
    Instruction& instruction = entry->second;
    if (const std::optional<prim::Input> input = cut(id)) {
      instruction.primitive = *input;
      instruction.inputs.clear();
    }
    stack.insert(stack.end(), instruction.inputs.begin(), instruction.inputs.end());
  }

  Program part;
  std::map<ValueId, ValueId> renumbered;
  for (auto& [old_id, instruction] : needed) {
    const ValueId new_id = renumbered[old_id] = part.size();
    for (ValueId& input : instruction.inputs) input = renumbered[input];
    part.origins.push_back(program.origin_of(old_id));
    part.origins.back().is_whole &= part.origins.back().result == old_id;
    part.origins.back().result = instruction.origin = new_id;
    part.instructions.push_back(std::move(instruction));
  }
  for (const ValueId output : outputs) part.outputs.push_back(renumbered[output]);
  return part;
}

bool is_filled_with(const Program& program, ValueId value, double number) {
  while (program[value].is_view()) value = program[value].inputs[0];
  const auto* constant = program[value].as<prim::Constant>();
  return constant != nullptr && constant->value.count() == 1 &&
         constant->value.number_at(0) == number;
}

void remove_marks(Program& program) {
  // A mark's own input is settled before any of its users asks for it.
  const auto bypass = [&](ValueId& id) {
    if (id >= 0 && program[id].as<prim::Mark>() != nullptr) id = program[id].inputs[0];
  };
  for (Instruction& instruction : program.instructions)
    std::ranges::for_each(instruction.inputs, bypass);
  std::ranges::for_each(program.outputs, bypass);
  std::ranges::for_each(program.effects, bypass);
  for (Kept& kept : program.kept) bypass(kept.value);
  for (Origin& origin : program.origins) bypass(origin.result);
}

}  // namespace tsrun

#include "compile/program.h"

#include <map>

namespace tsrun {

ValueId Program::storage_of(ValueId id) const {
  while (instructions[id].as<prim::Reshape>() != nullptr) id = instructions[id].inputs[0];
  return id;
}

std::vector<int> count_uses(const Program& program) {
  std::vector<int> uses(program.size());
  for (const ValueId output : program.outputs) ++uses[output];
  for (const ValueId effect : program.effects) ++uses[effect];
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
        program[id].as<prim::Input>() == nullptr &&
        std::ranges::all_of(program[id].inputs, [&](ValueId in) { return constant[in]; });
  }
  return constant;
}

Program extract(const Program& program, ValueId value) {
  std::map<ValueId, ValueId> renumbered = {{value, 0}};
  for (std::vector<ValueId> stack = {value}; !stack.empty();) {
    const Instruction& instruction = program[stack.back()];
    stack.pop_back();
    for (const ValueId input : instruction.inputs) {
      if (renumbered.emplace(input, 0).second) stack.push_back(input);
    }
  }

  Program part;
  for (auto& [old_id, new_id] : renumbered) {
    new_id = part.size();
    Instruction& instruction = part.instructions.emplace_back(program[old_id]);
    for (ValueId& input : instruction.inputs) input = renumbered[input];
    instruction.origin = new_id;
    part.origins.push_back(program.origin_of(old_id));
    part.origins.back().result = new_id;
  }
  part.outputs = {part.size() - 1};
  return part;
}

}  // namespace tsrun

#include "tools/batch/lone_variance.h"

namespace tsrun::batch {
namespace {

bool applies(const Instruction& instruction, Scalar function) {
  const auto* map = instruction.as<prim::Map>();
  return map != nullptr && map->function == function;
}

/// Goes back through the steps that change no element, as those of a mean over one element do.
ValueId unchanged_source(const Program& program, ValueId id) {
  while (!program[id].inputs.empty()) {
    const Instruction& step = program[id];
    const bool scales = applies(step, Scalar::Divide) || applies(step, Scalar::Multiply);
    const bool passes_on =
        step.as<prim::Mark>() != nullptr || step.as<prim::Reshape>() != nullptr ||
        step.as<prim::Broadcast>() != nullptr || step.as<prim::Reduce>() != nullptr ||
        applies(step, Scalar::Cast) || (scales && is_filled_with(program, step.inputs[1], 1));
    if (!passes_on || program[step.inputs[0]].type.count() != step.type.count()) break;
    id = step.inputs[0];
  }
  return id;
}

bool is_square(const Program& program, const Instruction& step) {
  if (applies(step, Scalar::Power)) return is_filled_with(program, step.inputs[1], 2);
  return applies(step, Scalar::Multiply) &&
         unchanged_source(program, step.inputs[0]) == unchanged_source(program, step.inputs[1]);
}

}  // namespace

std::vector<ValueId> find_lone_variances(const Program& program) {
  const std::vector<int> uses = count_uses(program);
  std::vector<ValueId> found;
  for (ValueId id = 0; id < program.size(); ++id) {
    if (uses[id] == 0 || !is_float(program[id].type.dtype) || !is_square(program, program[id]))
      continue;
    const Instruction& distance = program[unchanged_source(program, program[id].inputs[0])];
    if (applies(distance, Scalar::Subtract) && unchanged_source(program, distance.inputs[0]) ==
                                                   unchanged_source(program, distance.inputs[1]))
      found.push_back(id);
  }
  return found;
}

}  // namespace tsrun::batch

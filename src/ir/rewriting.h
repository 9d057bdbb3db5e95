#pragma once

#include "ir/program.h"

namespace tsrun {

/// A program that is made from an old one, instruction by instruction. The origins stay.
struct Rewriting {
  explicit Rewriting(const Program& from) : old(from) { program.origins = old.origins; }

  const Program& old;
  Program program;
  std::vector<ValueId> renumbered;  ///< For each old value so far, the one that takes its place.

  Instruction with_new_inputs(ValueId id) const {
    Instruction instruction = old[id];
    for (ValueId& input : instruction.inputs) input = renumbered[input];
    return instruction;
  }

  ValueId add(Instruction instruction) {
    program.instructions.push_back(std::move(instruction));
    return program.size() - 1;
  }

  Program finish() {
    for (const ValueId output : old.outputs) program.outputs.push_back(renumbered[output]);
    for (const ValueId effect : old.effects) program.effects.push_back(renumbered[effect]);
    for (const Kept& kept : old.kept)
      program.kept.push_back({renumbered[kept.value], kept.home, kept.key});
    for (Origin& origin : program.origins) {
      if (origin.result >= 0) origin.result = renumbered[origin.result];
    }
    return std::move(program);
  }
};

}  // namespace tsrun

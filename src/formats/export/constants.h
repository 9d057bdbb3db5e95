#pragma once

#include "ir/program.h"

namespace tsrun::exporting {

/// Whether it may stop a run, and so must not be computed where the model does not ask for it.
bool may_fail(const Program& program, const Instruction& step);

/// For each value, whether to write its elements: it is the same at all sizes and for all inputs,
/// and not much larger than the constants that it is made of.
std::vector<bool> find_foldable(const Program& program);

/// The elements of values that depend on no input.
std::vector<Tensor> compute(const Program& program, const std::vector<ValueId>& values);

inline Tensor compute_output(const Program& program) {
  return compute(program, program.outputs)[0];
}

Tensor computed_from(const Tensor& tensor, const std::function<Value(Value)>& function);

}  // namespace tsrun::exporting

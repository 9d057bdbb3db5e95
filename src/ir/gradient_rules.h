#pragma once

#include "ir/builder.h"

// How a gradient passes back through each primitive. gradient.cpp walks the program.

namespace tsrun {

/// The gradient of that input of `result`, given that of `result` itself. Empty where it is zero.
/// Not for slices, choices and loops.
std::optional<Value> input_gradient(Value result, std::size_t input, Value gradient);

/// The same for a prim::Map.
std::optional<Value> scalar_gradient(Scalar function, const std::vector<Value>& inputs,
                                     std::size_t input, Value result, Value gradient);

/// The gradients of those inputs of a prim::Loop that are `wanted`. `gradients` has those of its
/// results, by the number of the body's output.
std::vector<std::optional<Value>> loop_gradients(Value loop,
                                                 const std::vector<std::optional<Value>>& gradients,
                                                 const std::vector<bool>& wanted);

/// The inputs of the instruction that makes `value`.
std::vector<Value> inputs_of(Value value);

}  // namespace tsrun

#include "transforms/quotients.h"

#include <cmath>

#include "ir/algebra.h"
#include "transforms/rewriter.h"

namespace tsrun {

namespace {

/// What a value was, if it has been to 16 bits and back.
ValueId before_rounding(const Program& program, ValueId value) {
  const auto is_cast = [&](ValueId id) {
    const auto* map = program[id].as<prim::Map>();
    return map != nullptr && map->function == Scalar::Cast;
  };
  if (!is_cast(value) || program[value].type.dtype != DType::Float32) return value;
  const ValueId narrow = program[value].inputs[0];
  return is_cast(narrow) && is_half(program[narrow].type.dtype) ? program[narrow].inputs[0] : value;
}

}  // namespace

std::optional<double> reciprocal_of_divisor(const Program& program, ValueId quotient) {
  const auto* map = program[quotient].as<prim::Map>();
  if (map == nullptr || map->function != Scalar::Divide || map->result != DType::Float32)
    return std::nullopt;
  const auto* divisor =
      program[program.source_of(program[quotient].inputs[1])].as<prim::Constant>();
  if (divisor == nullptr || divisor->value.count() != 1) return std::nullopt;
  const double factor = 1 / divisor->value.number_at(0);
  return std::isnormal(static_cast<float>(factor)) ? std::optional(factor) : std::nullopt;
}

Program multiply_before_erf(Program program) {
  const auto matches = [](const Program& old, const Instruction& step) {
    const auto* map = step.as<prim::Map>();
    return map != nullptr && map->function == Scalar::Erf &&
           reciprocal_of_divisor(old, before_rounding(old, step.inputs[0]));
  };
  return rewrite(
      std::move(program), matches, [](const Instruction&, const std::vector<Value>& inputs) {
        const Program& made = inputs[0].builder().program();
        const bool is_rounded = before_rounding(made, inputs[0].id()) != inputs[0].id();
        const Value quotient = is_rounded ? inputs[0].inputs()[0].inputs()[0] : inputs[0];
        const double factor = *reciprocal_of_divisor(made, quotient.id());
        const Value product = quotient.inputs()[0] * factor;
        return map(Scalar::Erf,
                   {is_rounded ? cast(cast(product, inputs[0].inputs()[0].dtype()), DType::Float32)
                               : product});
      });
}

}  // namespace tsrun

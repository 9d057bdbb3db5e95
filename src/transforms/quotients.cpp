#include "transforms/quotients.h"

#include <cmath>

#include "transforms/rewriter.h"

namespace tsrun {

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
           reciprocal_of_divisor(old, step.inputs[0]);
  };
  return rewrite(
      std::move(program), matches, [](const Instruction&, const std::vector<Value>& inputs) {
        const double factor = *reciprocal_of_divisor(inputs[0].builder().program(), inputs[0].id());
        return map(Scalar::Erf, {inputs[0].inputs()[0] * factor});
      });
}

}  // namespace tsrun

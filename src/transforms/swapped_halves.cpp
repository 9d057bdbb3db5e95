#include "transforms/swapped_halves.h"

#include "transforms/rewriter.h"

namespace tsrun {
namespace {

/// What it is a slice of, but for casts and a change of sign. -1 if it is none.
ValueId sliced_from(const Program& program, ValueId value) {
  const Instruction& step = program[value];
  if (step.as<prim::Slice>() != nullptr) return step.inputs[0];
  const auto* map = step.as<prim::Map>();
  const bool is_cheap =
      map != nullptr && (map->function == Scalar::Negate || map->function == Scalar::Cast);
  return is_cheap ? sliced_from(program, step.inputs[0]) : -1;
}

bool swaps_halves(const Program& program, const Instruction& step) {
  const auto* assemble = step.as<prim::Assemble>();
  if (assemble == nullptr || step.inputs.size() != 2 || !is_float(step.type.dtype) ||
      step.type.shape.empty() || !step.type.shape.back().is_fixed())
    return false;
  Window half = Window::whole(step.type.shape);
  half.size.back() = half.size.back() / 2;
  if (assemble->windows[0] != half) return false;
  half.start.back() = half.size.back();
  const ValueId source = sliced_from(program, step.inputs[0]);
  return assemble->windows[1] == half && source >= 0 &&
         source == sliced_from(program, step.inputs[1]);
}

}  // namespace

Program select_swapped_halves(Program program) {
  return rewrite(std::move(program), swaps_halves,
                 [](const Instruction& old, const std::vector<Value>& halves) {
                   const std::int64_t axis = halves[0].rank() - 1;
                   const Value is_first = expand_dims(equal(iota(halves[0].builder(), 2), 0), 1);
                   return reinterpret(
                       select(is_first, expand_dims(halves[0], axis), expand_dims(halves[1], axis)),
                       old.type.shape);
                 });
}

}  // namespace tsrun

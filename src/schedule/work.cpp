#include "schedule/work.h"

#include <set>

namespace tsrun {
namespace {

double count_of(const Program& program, ValueId value) {
  return static_cast<double>(program[value].type.count());
}

double bytes_of(const Program& program, ValueId value) {
  return static_cast<double>(program[value].type.bytes());
}

double flops_of_loop(const prim::Loop& loop) {
  double trip = 0;
  for (ValueId value = 0; value < loop.body->size(); ++value) trip += flops_of(*loop.body, value);
  return trip * static_cast<double>(loop.stops ? 1 : loop.trips);
}

/// It may compute only a slice of the values that it covers, and read only a slice of its inputs.
Work work_of_map(const Program& program, const Kernel& kernel, const Region& body) {
  const auto points = static_cast<double>(body.space.count());
  Work work{0, points * static_cast<double>(size_of(body.dtype()))};
  for (const ValueId value : std::set(kernel.covers.begin(), kernel.covers.end()))
    work.flops += std::min(flops_of(program, value), points);
  std::vector<double> loaded(kernel.inputs.size());
  for (const Term& term : body.terms) {
    if (term.kind == Term::Kind::Load)
      loaded[term.operand] += points * static_cast<double>(size_of(term.dtype));
  }
  for (std::size_t i = 0; i < loaded.size(); ++i)
    work.bytes += std::min(loaded[i], bytes_of(program, kernel.inputs[i]));
  return work;
}

}  // namespace

double flops_of(const Program& program, ValueId value) {
  const Instruction& instruction = program[value];
  if (const auto* map = instruction.as<prim::Map>())
    return map->function == Scalar::Cast ? 0 : count_of(program, value);
  if (const auto* loop = instruction.as<prim::Loop>()) return flops_of_loop(*loop);
  if (const auto* scatter = instruction.as<prim::Scatter>())
    return scatter->combine ? count_of(program, instruction.inputs[2]) : 0;
  if (instruction.as<prim::MatMul>() != nullptr) {
    const std::int64_t depth = program[instruction.inputs[0]].type.shape.back();
    return 2 * count_of(program, value) * static_cast<double>(depth);
  }
  const bool combines = instruction.as<prim::Reduce>() != nullptr ||
                        instruction.as<prim::Fold>() != nullptr ||
                        instruction.as<prim::Accumulate>() != nullptr;
  return combines ? count_of(program, instruction.inputs[0]) : 0;
}

Work work_of(const Program& program, const Kernel& kernel) {
  if (const auto* map = kernel.work ? std::get_if<MapKernel>(&*kernel.work) : nullptr)
    return work_of_map(program, kernel, map->body);
  Work work{0, bytes_of(program, kernel.output)};
  for (const ValueId value : std::set(kernel.covers.begin(), kernel.covers.end()))
    work.flops += flops_of(program, value);
  const bool picks_rows = program[kernel.output].as<prim::Gather>() != nullptr;
  for (const ValueId input : kernel.inputs) {
    work.bytes += picks_rows ? std::min(bytes_of(program, input), bytes_of(program, kernel.output))
                             : bytes_of(program, input);
  }
  return work;
}

}  // namespace tsrun

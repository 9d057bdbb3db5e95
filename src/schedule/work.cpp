#include "schedule/work.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace tsrun {
namespace {

Work::Operands operands_of(const Kernel& kernel) {
  using enum Work::Operands;
  if (const auto* attention = kernel.work ? std::get_if<AttentionKernel>(&*kernel.work) : nullptr)
    return is_half(attention->result_dtype) ? Halves : Wide;
  const auto* product = product_in(kernel).first;
  if (product == nullptr || !product->encoding) return Wide;
  if (is_half(product->left.dtype)) return Halves;
  return is_byte(product->left.dtype) || product->encoding->may_round_left ? Bytes : Wide;
}

}  // namespace

Work work_of(const Program& program, const Kernel& kernel, const Bindings& sizes) {
  const auto number = [&](Dim size) { return static_cast<double>(sizes.estimate(size)); };
  const auto bytes_of = [&](ValueId value) { return number(program[value].type.bytes()); };
  const auto* map = kernel.work ? std::get_if<MapKernel>(&*kernel.work) : nullptr;

  // A map may compute only a slice of the values that it covers, and read only a slice of its
  // inputs.
  const double points = map != nullptr ? number(map->body.space.count()) : HUGE_VAL;
  Work work{0, map != nullptr ? points * static_cast<double>(size_of(map->body.dtype()))
                              : bytes_of(kernel.output)};
  for (const ValueId value : std::set(kernel.covers.begin(), kernel.covers.end()))
    work.flops += std::min(cost_of(program, value, sizes).flops, points);

  work.operands = operands_of(kernel);

  const bool picks_rows = program[kernel.output].as<prim::Gather>() != nullptr;
  std::vector<double> most_read(kernel.inputs.size(), map != nullptr ? 0
                                                      : picks_rows   ? work.bytes
                                                                     : HUGE_VAL);
  for (const Term& term : map != nullptr ? std::span(map->body.terms) : std::span<const Term>()) {
    if (term.kind == Term::Kind::Load)
      most_read[term.operand] += points * static_cast<double>(size_of(term.dtype));
  }
  for (std::size_t i = 0; i < most_read.size(); ++i)
    work.bytes += std::min(most_read[i], bytes_of(kernel.inputs[i]));
  return work;
}

}  // namespace tsrun

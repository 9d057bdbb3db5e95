#include "transforms/means.h"

#include "core/convert.h"
#include "transforms/rewriter.h"

namespace tsrun {
namespace {

Dim terms_in(const Program& program, const Instruction& sum) {
  return element_count(permuted(program[sum.inputs[0]].type.shape, sum.as<prim::Reduce>()->axes));
}

Value scaled_mean(const Instruction& quotient, const std::vector<Value>& inputs) {
  Builder& builder = inputs[0].builder();
  const Instruction sum = builder.program()[builder.program().storage_of(inputs[0].id())];
  const Value terms(builder, sum.inputs[0]);
  const Dim count = terms_in(builder.program(), sum);
  const auto total_of = [&](Value scaled) {
    return reinterpret(builder.emit(sum.primitive, {scaled}), quotient.type.shape);
  };
  if (!count.is_fixed())
    return total_of(terms / bit_ceil(count)) / (size_like(terms, count) / bit_ceil(count));
  const double scale = 1 / static_cast<double>(bit_ceil(count).fixed());
  return total_of(terms * scale) / (static_cast<double>(count.fixed()) * scale);
}

}  // namespace

bool is_mean(const Program& program, const Instruction& quotient) {
  const auto* map = quotient.as<prim::Map>();
  if (map == nullptr || map->function != Scalar::Divide || !is_float(map->result)) return false;
  const Instruction& sum = program[program.storage_of(quotient.inputs[0])];
  const auto* reduce = sum.as<prim::Reduce>();
  if (reduce == nullptr || reduce->reduction != Reduction::Sum) return false;
  const Dim terms = terms_in(program, sum);
  if (const auto* size = program[program.source_of(quotient.inputs[1])].as<prim::Size>())
    return size->value == terms;
  if (!terms.is_fixed()) return false;
  const Tensor count = convert(Tensor::scalar(static_cast<double>(terms.fixed())), map->result);
  return is_filled_with(program, quotient.inputs[1], count.number_at(0));
}

Program scale_means(Program program) { return rewrite(std::move(program), is_mean, scaled_mean); }

}  // namespace tsrun

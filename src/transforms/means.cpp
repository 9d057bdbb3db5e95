#include "transforms/means.h"

#include <bit>

#include "core/convert.h"
#include "ir/rewriting.h"

namespace tsrun {
namespace {

std::int64_t terms_in(const Program& program, const Instruction& sum) {
  return program[sum.inputs[0]].type.count() / sum.type.count();
}

bool is_mean(const Program& program, const Instruction& quotient) {
  const auto* map = quotient.as<prim::Map>();
  if (map == nullptr || map->function != Scalar::Divide || !is_float(map->result)) return false;
  const Instruction& sum = program[program.storage_of(quotient.inputs[0])];
  const auto* reduce = sum.as<prim::Reduce>();
  if (reduce == nullptr || reduce->reduction != Reduction::Sum) return false;
  const Tensor count =
      convert(Tensor::scalar(static_cast<double>(terms_in(program, sum))), map->result);
  return is_filled_with(program, quotient.inputs[1], count.number_at(0));
}

ValueId add_scaled_mean(Rewriting& rewriting, Instruction quotient) {
  const DType dtype = quotient.type.dtype;
  const auto add = [&](Primitive primitive, std::vector<ValueId> inputs, const Shape& shape) {
    return rewriting.add(
        {std::move(primitive), std::move(inputs), {dtype, shape}, quotient.origin});
  };
  const auto filled = [&](double number, const Shape& shape) {
    const ValueId scalar = add(prim::Constant{convert(Tensor::scalar(number), dtype)}, {}, {});
    return shape.empty() ? scalar : add(prim::Broadcast{shape}, {scalar}, shape);
  };
  const Instruction sum = rewriting.program[rewriting.program.storage_of(quotient.inputs[0])];
  const Shape terms = rewriting.program[sum.inputs[0]].type.shape;
  const auto count = static_cast<std::uint64_t>(terms_in(rewriting.program, sum));
  const double scale = 1 / static_cast<double>(std::bit_ceil(count));
  const ValueId scaled =
      add(prim::Map{Scalar::Multiply, dtype}, {sum.inputs[0], filled(scale, terms)}, terms);
  ValueId total = add(sum.primitive, {scaled}, sum.type.shape);
  const Shape shape = quotient.type.shape;
  if (shape != sum.type.shape) total = add(prim::Reshape{shape}, {total}, shape);
  quotient.inputs = {total, filled(static_cast<double>(count) * scale, shape)};
  return rewriting.add(std::move(quotient));
}

}  // namespace

Program scale_means(Program program) {
  if (std::ranges::none_of(program.instructions, std::bind_front(is_mean, std::cref(program))))
    return program;
  Rewriting rewriting(program);
  for (ValueId id = 0; id < program.size(); ++id) {
    Instruction instruction = rewriting.with_new_inputs(id);
    rewriting.renumbered.push_back(is_mean(program, program[id])
                                       ? add_scaled_mean(rewriting, std::move(instruction))
                                       : rewriting.add(std::move(instruction)));
  }
  return rewriting.finish();
}

}  // namespace tsrun

#include "transforms/deep_products.h"

#include "ir/rewriting.h"

namespace tsrun {
namespace {

/// How many parts to make of an instruction. More than one only for transpose(a) @ b.
std::int64_t parts_for(const Program& program, const Instruction& product) {
  constexpr std::int64_t shallowest_part = 1024;
  constexpr std::int64_t most_parts = 256;
  constexpr std::int64_t most_partial_sums = 1 << 20;
  if (product.as<prim::MatMul>() == nullptr || product.type.rank() != 2) return 1;
  const Instruction& left = program[product.inputs[0]];
  const auto* transpose = left.as<prim::Transpose>();
  if (transpose == nullptr || transpose->order != Ints{1, 0} || product.type.count() == 0) return 1;
  const std::int64_t depth = left.type.shape[1];
  std::int64_t parts =
      std::min({depth / shallowest_part, most_parts, most_partial_sums / product.type.count()});
  while (parts > 1 && depth % parts != 0) --parts;
  return parts >= 4 ? parts : 1;
}

ValueId add_in_parts(Rewriting& rewriting, const Instruction& product, std::int64_t parts) {
  const auto add = [&](Primitive primitive, std::vector<ValueId> inputs, Shape shape) {
    return rewriting.add({std::move(primitive),
                          std::move(inputs),
                          {product.type.dtype, std::move(shape)},
                          product.origin});
  };
  const std::int64_t m = product.type.shape[0];
  const std::int64_t n = product.type.shape[1];
  const std::int64_t depth = rewriting.program[product.inputs[1]].type.shape[0] / parts;
  const auto in_parts = [&](ValueId rows, std::int64_t columns) {
    return add(prim::Reshape{{parts, depth, columns}}, {rows}, {parts, depth, columns});
  };
  const ValueId rows = in_parts(rewriting.program[product.inputs[0]].inputs[0], m);
  const ValueId left = add(prim::Transpose{{0, 2, 1}}, {rows}, {parts, m, depth});
  const ValueId sums = add(prim::MatMul{}, {left, in_parts(product.inputs[1], n)}, {parts, m, n});
  return add(prim::Reduce{Reduction::Sum, {0}}, {sums}, {m, n});
}

}  // namespace

Program split_deep_products(Program program) {
  const auto is_deep = [&](const Instruction& instruction) {
    return parts_for(program, instruction) > 1;
  };
  if (std::ranges::none_of(program.instructions, is_deep)) return program;
  Rewriting rewriting(program);
  for (ValueId id = 0; id < program.size(); ++id) {
    Instruction instruction = rewriting.with_new_inputs(id);
    const std::int64_t parts = parts_for(program, program[id]);
    rewriting.renumbered.push_back(parts > 1 ? add_in_parts(rewriting, instruction, parts)
                                             : rewriting.add(std::move(instruction)));
  }
  return rewriting.finish();
}

}  // namespace tsrun

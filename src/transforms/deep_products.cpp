#include "transforms/deep_products.h"

#include <algorithm>

#include "transforms/rewriter.h"

namespace tsrun {
namespace {

std::int64_t parts_for(Dim depth, Dim results) {
  constexpr std::int64_t shallowest_part = 1024;
  constexpr std::int64_t most_parts = 256;
  constexpr std::int64_t most_partial_sums = 1 << 20;
  if (!depth.is_fixed() || !results.is_fixed()) return 1;
  std::int64_t parts =
      std::min({depth.fixed() / shallowest_part, most_parts, most_partial_sums / results.fixed()});
  while (parts > 1 && depth.fixed() % parts != 0) --parts;
  return parts >= 4 ? parts : 1;
}

/// Only transpose(a) @ b can be.
bool is_deep(const Program& program, const Instruction& product) {
  if (product.as<prim::MatMul>() == nullptr || product.type.rank() != 2) return false;
  const Instruction& left = program[product.inputs[0]];
  const auto* transpose = left.as<prim::Transpose>();
  return transpose != nullptr && transpose->order == Ints{1, 0} &&
         parts_for(left.type.shape[1], product.type.count()) > 1;
}

Value in_parts(const Instruction& product, const std::vector<Value>& inputs) {
  const Dim depth = inputs[1].size(0);
  const std::int64_t parts = parts_for(depth, product.type.count());
  const auto cut = [&](Value rows) {
    return reinterpret(rows, {parts, depth / parts, rows.size(1)});
  };
  return sum(matmul(swap_last_axes(cut(inputs[0].inputs()[0])), cut(inputs[1])), {0});
}

}  // namespace

Program split_deep_products(Program program) {
  return rewrite(std::move(program), is_deep, in_parts);
}

}  // namespace tsrun

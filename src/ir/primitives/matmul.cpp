#include "ir/primitives/matmul.h"

#include "ir/builder.h"

namespace tsrun::prim {
namespace {

Value as_rows(Value x) {
  return reshape(x, {element_count(part_of(x.shape(), 0, x.rank() - 1)), x.size(-1)});
}

/// The one matrix that a whole batch is made of, if there is one.
std::optional<Value> shared_matrix(Value batch) {
  if (batch.builder().program()[batch.id()].as<Broadcast>() == nullptr) return std::nullopt;
  const Value matrix = batch.inputs()[0];
  return matrix.shape() == Dims{batch.size(-2), batch.size(-1)} ? std::optional(matrix)
                                                                : std::nullopt;
}

}  // namespace

Gradient MatMul::gradient(const Backward& at) const {
  if (at.input == 0) return matmul(at.gradient, swap_last_axes(at.inputs[1]));
  const std::optional<Value> matrix = shared_matrix(at.inputs[1]);
  if (!matrix) return matmul(swap_last_axes(at.inputs[0]), at.gradient);
  // One product, and not a batch of them to sum.
  Flow flow(matmul(swap_last_axes(as_rows(at.inputs[0])), as_rows(at.gradient)));
  flow.to = matrix;
  return flow;
}

Vmapped MatMul::vmap(const Vmap& at) const {
  const auto [right, has_rows] = at.inputs[1];
  const Dims matrix = {right.size(-2), right.size(-1)};
  if (has_rows || right.count() != element_count(matrix))
    return at.result(at.builder.emit(*this, at.all_lifted()));
  // With one matrix of weights, the rows make one tall product.
  return at.result(at.builder.emit(*this, {as_rows(at.inputs[0].value), reshape(right, matrix)}));
}

}  // namespace tsrun::prim

#include "tools/diff/stored_nodes.h"

#include "kernels/cpu/loops.h"

namespace tsrun {
namespace {

Tensor transposed(const Tensor& tensor, const Ints& order) {
  const Ints strides = row_major_strides(tensor.shape());
  Shape shape;
  Ints from_strides;
  for (const std::int64_t axis : order) {
    shape.push_back(tensor.shape()[axis]);
    from_strides.push_back(strides[axis]);
  }
  Tensor result(TensorType{tensor.dtype(), shape});
  cpu::copy_box(result.data(), row_major_strides(shape).data(), tensor.data(), from_strides.data(),
                shape, size_of(tensor.dtype()));
  return result;
}

}  // namespace

Tensor StoredNode::from_stored(const Tensor& stored) const {
  return order.empty() ? stored.reshaped(shape) : transposed(stored.reshaped(shape), order);
}

Tensor StoredNode::to_stored(const Tensor& value) const {
  if (order.empty()) return value;
  return transposed(value, inverse_of(order));
}

std::multimap<ValueId, StoredNode> find_stored_nodes(const Program& program) {
  const auto is_stored_node = [&](const Origin& origin) {
    return origin.is_whole && origin.result >= 0 && program[origin.result].type.shape.is_fixed();
  };
  std::multimap<ValueId, StoredNode> direct;
  for (const Origin& origin : program.origins) {
    if (is_stored_node(origin))
      direct.emplace(program.storage_of(origin.result),
                     StoredNode{origin.node, program[origin.result].type.shape.fixed()});
  }
  std::multimap<ValueId, StoredNode> all = direct;
  for (const Origin& origin : program.origins) {
    if (!is_stored_node(origin)) continue;
    const Instruction& result = program[origin.result];
    const auto* transpose = result.as<prim::Transpose>();
    if (transpose == nullptr || !is_float(result.type.dtype) || result.type.count() == 0) continue;
    const ValueId input = result.inputs[0];
    if (!direct.contains(program.storage_of(input)))
      all.emplace(program.storage_of(input),
                  StoredNode{origin.node, program[input].type.shape.fixed(), transpose->order});
  }
  return all;
}

}  // namespace tsrun

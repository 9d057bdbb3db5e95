#include "formats/export/target.h"

#include "formats/export/flatten.h"
#include "ir/algebra.h"
#include "ir/scalar_info.h"

namespace tsrun::exporting {
namespace {

Tensor computed_from(const Tensor& tensor, const std::function<Value(Value)>& function) {
  Builder builder(false, {});
  builder.begin({});
  const ValueId result = function(builder.constant(tensor)).id();
  return compute(builder.program(), {result})[0];
}

}  // namespace

Ref Target::integers(const Ints& numbers) {
  return net_.constant(Tensor::of({std::ssize(numbers)}, numbers));
}

Ref Target::number(Ref like, double value) {
  return net_.constant(tsrun::convert(Tensor::scalar(value), dtype(like)));
}

Ref Target::op(std::string name, std::vector<Ref> inputs, Attributes attributes,
               std::optional<DType> result) {
  const DType type = result.value_or(dtype(inputs[0]));
  return net_.add({std::move(name), std::move(inputs), std::move(attributes), type});
}

Ref Target::convert(Ref x, DType to) { return dtype(x) == to ? x : cast_op(x, to); }

Ref Target::reshape(Ref x, Ref shape) {
  const Tensor* value = net_.constant_at(x);
  const Tensor* sizes = net_.constant_at(shape);
  if (value == nullptr || sizes == nullptr) return reshape_op(x, shape);
  const auto elements = sizes->elements<std::int64_t>();
  return net_.constant(value->reshaped({elements.begin(), elements.end()}));
}

Ref Target::transpose(Ref x, Ints order) {
  if (const auto earlier = transposes_.find(x); earlier != transposes_.end()) {
    x = earlier->second.first;
    for (std::int64_t& axis : order) axis = earlier->second.second[axis];
  }
  if (std::ranges::is_sorted(order)) return x;
  if (const Tensor* value = net_.constant_at(x))
    return net_.constant(
        computed_from(*value, [&](Value v) { return tsrun::transpose(v, order); }));
  const Ref result = transpose_op(x, order);
  transposes_[result] = {x, order};
  return result;
}

Ref Target::padded(Ref x, const WindowOp& op) {
  const Ints before = joined(joined({0}, op.geometry.before.fixed()), {0});
  const Ints after = joined(joined({0}, op.geometry.after.fixed()), {0});
  if (before == after && before == Ints(before.size(), 0)) return x;
  const Reduction reduction = op.kind == WindowOp::Kind::Max ? Reduction::Max : Reduction::Sum;
  return pad(x, integers(before), integers(after), net_.constant(identity_of(reduction, dtype(x))));
}

}  // namespace tsrun::exporting

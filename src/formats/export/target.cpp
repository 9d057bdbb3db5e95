#include "formats/export/target.h"

#include "core/convert.h"
#include "core/small_types.h"
#include "formats/export/constants.h"

namespace tsrun::exporting {
Ref Target::integers(const Ints& numbers) {
  return net_.constant(Tensor::of({std::ssize(numbers)}, numbers));
}

Ref Target::number(Ref like, double value) {
  return net_.constant(tsrun::convert(Tensor::scalar(value), dtype(like)));
}

Ref Target::op(std::string name, std::vector<Ref> inputs, Attributes attributes,
               std::optional<DType> result) {
  const DType type = result.value_or(dtype(inputs[0]));
  // Only these take the small dtypes. Others move their elements in a wider one, which is exact.
  const bool takes_small = name == "Cast" || name == "Identity" || name.ends_with("uantizeLinear");
  bool has_widened = false;
  for (Ref& input : inputs) {
    if (takes_small || input == absent || !is_small(dtype(input))) continue;
    input = convert(input, widened(dtype(input)));
    has_widened = true;
  }
  const Ref made = net_.add({std::move(name), std::move(inputs), std::move(attributes),
                             has_widened ? widened(type) : type});
  return convert(made, type);
}

Refs Target::op_with_results(std::string name, Refs inputs, Attributes attributes,
                             const std::vector<DType>& results) {
  const Ref node = net_.add({std::move(name), std::move(inputs), std::move(attributes), results[0],
                             static_cast<int>(results.size())});
  Refs all;
  for (const DType type : results)
    all.push_back(net_.result(node, static_cast<int>(all.size()), type));
  return all;
}

Ref Target::convert(Ref x, DType to) { return dtype(x) == to ? x : cast_op(x, to); }

Ref Target::reshape(Ref x, Ref shape) {
  const Tensor* value = net_.constant_at(x);
  const Tensor* sizes = net_.constant_at(shape);
  if (value == nullptr || sizes == nullptr) return reshape_op(x, shape);
  const auto elements = sizes->elements<std::int64_t>();
  if (std::ranges::count(elements, -1) > 0) return reshape_op(x, shape);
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

}  // namespace tsrun::exporting

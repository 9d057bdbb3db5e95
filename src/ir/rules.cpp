#include "ir/rules.h"

#include <algorithm>

#include "ir/builder.h"

namespace tsrun {

Ints Vmap::past_rows(Ints axes) {
  for (std::int64_t& axis : axes) ++axis;
  return axes;
}

std::vector<Value> Vmap::values() const {
  std::vector<Value> all(inputs.size());
  std::ranges::transform(inputs, all.begin(), &Batched::value);
  return all;
}

Value Vmap::lifted(std::size_t input) const {
  const auto [value, has_rows] = inputs[input];
  return has_rows ? value : broadcast_to(value, with_rows(value.shape()));
}

std::vector<Value> Vmap::all_lifted() const {
  std::vector<Value> all(inputs.size());
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = lifted(i);
  return all;
}

std::vector<Value> Vmap::all_merged() const {
  std::vector<Value> all = all_lifted();
  for (Value& value : all) {
    Dims shape = part_of(value.shape(), 1, value.rank());
    shape[0] *= rows;
    value = reshape(value, shape);
  }
  return all;
}

Batched Vmap::result_along(Value value, std::int64_t axis) const {
  if (element_count(part_of(value.shape(), 0, axis)) == 1) return result(value);
  const Value moved = move_axis(value, axis, 0);
  return result(
      builder.emit(prim::Assemble{moved.shape(), {Window::whole(moved.shape())}}, {moved}));
}

void Cost::add(const Cost& more, double times) {
  flops += times * more.flops;
  product_flops += times * more.product_flops;
  additions += times * more.additions;
  launches += times * more.launches;
}

}  // namespace tsrun

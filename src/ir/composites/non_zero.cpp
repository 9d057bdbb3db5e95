#include "ir/composites/non_zero.h"

#include "ir/composites.h"

namespace tsrun {

std::vector<Value> composite::NonZero::decompose(const Inputs& inputs) {
  const Value mask = *inputs[0];
  Builder& builder = mask.builder();
  const Value ones = cast(mask, DType::Int64);
  const Dim count = builder.read_count(sum(ones, {0}));
  // A true element goes to the number of true ones before it, and any other to a place of its own.
  const Value own =
      select(mask, accumulate(Reduction::Sum, ones, 0) - ones, iota(builder, mask.count()) + count);
  const Value table = zeros(builder, {DType::Int64, {count + mask.count()}});
  return {slice_axis(scatter(table, own, iota(builder, mask.count()), std::nullopt), 0, 0, count)};
}

Value true_positions(Value mask) { return emit_composite({composite::NonZero{}}, {mask})[0]; }

}  // namespace tsrun

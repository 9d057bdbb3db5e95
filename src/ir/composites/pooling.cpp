#include "ir/composites/pooling.h"

#include "ir/composites.h"

namespace tsrun {
namespace {

using composite::Pooling;

Value pooled(Pooling::Kind kind, Value x, const PaddedSliding& geometry) {
  return cast(emit_composite({Pooling{kind, geometry}}, {widen(x)})[0], x.dtype());
}

Value window_maxima(Value x, const PaddedSliding& geometry) {
  Builder& builder = x.builder();
  const Value windows =
      unfold(x, geometry, builder.constant(identity_of(Reduction::Max, x.dtype())));
  const Ints axes = geometry.sliding.window_axes();
  if (element_count(geometry.sliding.size) == 1) return reduce(Reduction::Max, windows, axes);
  return builder.emit(prim::Reduce{Reduction::Max, axes, true}, {windows});
}

Value window_means(Value x, const PaddedSliding& geometry) {
  const auto total = [&](Value values) { return pooled(Pooling::Kind::Sum, values, geometry); };
  const Dims none(geometry.sliding.rank());
  if (geometry.before == none && geometry.after == none)
    return total(x) / static_cast<double>(element_count(geometry.sliding.size));
  Dims plane = x.shape();
  plane.front() = plane.back() = 1;
  // A window may hold only padding.
  const Value counts = maximum(total(broadcast_to(scalar_like(x, 1), plane)), 1);
  return total(x) / counts;
}

}  // namespace

std::vector<Value> Pooling::decompose(const Inputs& inputs) const {
  const Value x = *inputs[0];
  if (kind == Kind::Max) return {window_maxima(x, geometry)};
  if (kind == Kind::Average) return {window_means(x, geometry)};
  return {sum(unfold(x, geometry, scalar_like(x, 0)), geometry.sliding.window_axes())};
}

Value max_pool(Value x, const PaddedSliding& geometry) {
  return pooled(Pooling::Kind::Max, x, geometry);
}

Value average_pool(Value x, const PaddedSliding& geometry) {
  return pooled(Pooling::Kind::Average, x, geometry);
}

}  // namespace tsrun

#include "ir/composites/convolution.h"

#include "core/error.h"
#include "ir/composites.h"

namespace tsrun {

std::vector<Value> composite::Convolution::decompose(const Inputs& inputs) const {
  const Value x = *inputs[0];
  const Value filter = *inputs[1];
  const Dim depth = filter.size(-2);
  const Dim filters = filter.size(-1);
  const bool is_depthwise = depth == 1 && groups > 1;
  const Value images = is_depthwise ? widen(x) : x;
  const Value windows = unfold(images, geometry, scalar_like(images, 0));
  const Dims places = part_of(windows.shape(), 0, x.rank() - 1);
  const Dims result = joined(places, {filters});
  if (is_depthwise) {
    // The products would be of single columns, so it is a fused sum.
    const Value weights =
        reshape(filter, joined(Dims(geometry.sliding.size), {groups, filters / groups}));
    const Value terms = expand_dims(windows, windows.rank()) * widen(weights);
    return {cast(reshape(sum(terms, geometry.sliding.window_axes()), result), x.dtype())};
  }
  const Dim rows = element_count(places);
  const std::int64_t taps = element_count(geometry.sliding.size);
  if (groups == 1) {
    return {reshape(
        matmul(reshape(windows, {rows, taps * depth}), reshape(filter, {taps * depth, filters})),
        result)};
  }
  const Value left = reshape(move_axis(reshape(windows, {rows, taps, groups, depth}), 2, 0),
                             {groups, rows, taps * depth});
  const Value right = move_axis(reshape(filter, {taps * depth, groups, filters / groups}), 1, 0);
  return {reshape(move_axis(matmul(left, right), 0, 1), result)};
}

Value convolve(Value x, Value filter, const PaddedSliding& geometry) {
  Builder& builder = x.builder();
  const std::int64_t depth = builder.fix(filter.size(-2));
  const std::int64_t filters = builder.fix(filter.size(-1));
  const std::int64_t channels = builder.fix(x.size(-1));
  if (depth == 0 || channels == 0 || channels % depth != 0) {
    throw Error("cannot convolve ", x.shape(), " with the filter ", filter.shape(),
                ": channel sizes ", x.size(-1), " and ", depth, " differ")
        .as_misfit()
        .hint(
            "the input is [batch, spatial..., channels], and the filter [spatial..., channels, "
            "filters]");
  }
  const std::int64_t groups = channels / depth;
  if (filters % groups != 0) {
    throw Error("cannot share ", filters, " filters among the ", groups, " groups that ",
                x.size(-1), " channels make for a filter depth of ", depth);
  }
  x = reinterpret(x, joined(part_of(x.shape(), 0, x.rank() - 1), {channels}));
  return emit_composite({composite::Convolution{geometry, groups}},
                        {x, with_fixed_shape(filter)})[0];
}

}  // namespace tsrun

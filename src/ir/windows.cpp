#include "ir/windows.h"

#include "core/error.h"
#include "ir/algebra.h"
#include "ir/builder.h"
#include "ir/composites/convolution.h"

namespace tsrun {
namespace {

template <class List>
bool are_all(const List& numbers, std::int64_t wanted) {
  return std::ranges::count(numbers, wanted) == std::ssize(numbers);
}

/// Windows that lie edge to edge fold by moving alone, which fuses.
Value fold_tiles(Value windows, const Dims& shape) {
  const std::int64_t rank = std::ssize(shape) - 2;
  Ints order = {0};
  Window covered = Window::whole(shape);
  for (std::int64_t axis = 1; axis <= rank; ++axis) {
    order.insert(order.end(), {axis, axis + rank});
    covered.size[axis] = windows.size(axis) * windows.size(axis + rank);
  }
  order.push_back(2 * rank + 1);
  return embed(reshape(transpose(windows, order), covered.size), covered, shape,
               scalar_like(windows, 0));
}

/// Where the windows are one step apart and come from a product, as in the gradient of a
/// convolution's input, their sum is a convolution with the mirrored filter. That stores no
/// windows.
std::optional<Value> fold_as_convolution(Value windows, const Sliding& sliding, const Dims& shape) {
  constexpr std::int64_t fewest_channels = 8;
  Builder& builder = windows.builder();
  const Instruction product = builder.program()[builder.program().storage_of(windows.id())];
  const Dims places = part_of(windows.shape(), 0, std::ssize(shape) - 1);
  if (!builder.optimize() || product.as<prim::MatMul>() == nullptr || windows.count() == 0 ||
      windows.dtype() != DType::Float32 || !are_all(sliding.strides, 1) ||
      !surely(shape.back() >= fewest_channels) ||
      product.type.shape != Dims{element_count(places), element_count(sliding.size) * shape.back()})
    return std::nullopt;
  const Value right(builder, product.inputs[1]);
  const Value filter =
      move_axis(reshape(right, joined(joined({right.size(0)}, sliding.size), {shape.back()})), 0,
                std::ssize(shape) - 2);
  Window mirrored = Window::whole(filter.shape());
  Dims padding;
  for (std::size_t axis = 0; axis < sliding.rank(); ++axis) {
    mirrored.start[axis] = sliding.size[axis] - 1;
    mirrored.step[axis] = -1;
    padding.push_back(sliding.reach(axis) - 1);
  }
  return convolve(reshape(Value(builder, product.inputs[0]), joined(places, {right.size(0)})),
                  slice(filter, mirrored), {sliding, padding, padding});
}

}  // namespace

Value unfold(Value x, const Sliding& sliding) {
  return x.builder().emit(prim::Unfold{sliding}, {x});
}

Value fold(Value windows, const Sliding& sliding, const Dims& shape) {
  if (sliding.strides == sliding.size && are_all(sliding.dilations, 1))
    return fold_tiles(windows, shape);
  if (const std::optional<Value> sum = fold_as_convolution(windows, sliding, shape)) return *sum;
  return cast(windows.builder().emit(prim::Fold{sliding, shape}, {widen(windows)}),
              windows.dtype());
}

Value unfold(Value x, const PaddedSliding& geometry, Value background) {
  Sliding sliding = geometry.sliding;
  Window inside = Window::whole(x.shape());
  Dims padded = x.shape();
  for (std::size_t axis = 0; axis < sliding.rank(); ++axis) {
    inside.start[axis + 1] = geometry.before[axis];
    padded[axis + 1] += geometry.before[axis] + geometry.after[axis];
    // As in TensorFlow, a window that misses by up to a stride gives an empty result.
    if (!x.builder().require(padded[axis + 1] + sliding.strides[axis] >= sliding.reach(axis))) {
      throw Error("a window of ", sliding.reach(axis), " does not fit an axis of ",
                  padded[axis + 1], " in ", x.shape());
    }
  }
  return unfold(embed(x, inside, padded, background), sliding);
}

}  // namespace tsrun

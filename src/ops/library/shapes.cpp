#include "ir/size_arithmetic.h"
#include "ops/call.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

using namespace params;

/// A fact about a shape, which is known before anything runs.
Value known(Call& call, const Shape& shape, Dims numbers) {
  Builder& builder = call.builder();
  const DType dtype = call.dtype("out_type", dtypes::numbers);
  for (Dim& number : numbers) {
    if (!number.is_fixed() && is_integer(dtype) && !require_to_fit(builder, number, dtype))
      number = builder.fix(number);
    // Where no run will check it, the expression must show that a size is no -1.
    if (builder.late_sizes() == LateSizes::Unknown &&
        std::ranges::count(number.symbols(), Symbol::Kind::Signed, &Symbol::kind) > 0)
      number = max(number, 0);
  }
  return builder.sizes(numbers, dtype, shape);
}

/// What a size of `reshape` stands for along an axis that `x` has too, where 0 copies its size.
Dim copying_zero(Builder& builder, Dim given, Dim own) {
  if (given == 0 || given == own) return own;
  // A size that some other tensor has is not meant as that 0.
  return surely(given >= 0)                  ? (builder.require(given > 0) ? given : own)
         : builder.expect(!equals(given, 0)) ? given
                                             : own;
}

Datum lower_reshape(Call& call) {
  Builder& builder = call.builder();
  const Value x = call.tensor("tensor");
  const Dims given = call.dims("shape");
  Dims shape = given;
  for (std::int64_t axis = 0;
       call.flag("copy_zeros") && axis < std::min(x.rank(), std::ssize(shape)); ++axis)
    shape[axis] = copying_zero(builder, shape[axis], x.size(axis));
  // If no run will tell whether one size is -1, it is inferred: that is right in either case.
  const auto may_be_open = [](Dim size) { return !surely(size >= 0); };
  if (builder.late_sizes() == LateSizes::Unknown &&
      std::ranges::count_if(shape, may_be_open) == 1 && std::ranges::count(shape, Dim(0)) == 0) {
    Dim& size = *std::ranges::find_if(shape, may_be_open);
    if (!size.is_fixed()) size = -1;
  }
  for (Dim& size : shape) {
    if (!builder.require(size >= -1)) throw call.error("shape", "has the negative size ", size);
    if (std::ranges::count(shape, Dim(-1)) == 0 ? !builder.expect(size >= 0)
                                                : !builder.require(size >= 0))
      size = -1;
  }
  const auto open = std::ranges::find(shape, Dim(-1));
  if (open == shape.end()) return reshape(x, shape);
  *open = 1;
  if (std::ranges::count(shape, Dim(-1)) > 0)
    throw call.error("shape", "has more than one -1: ", given);
  const Dim rest = element_count(shape);
  if (!builder.require(rest > 0))
    throw call.error("shape", "has both 0 and -1, so any size would fit: ", given);
  if (!builder.require(equals(x.count() % rest, 0))) {
    throw Error("cannot reshape ", x.shape(), " to ", given, ": ", x.count(),
                " elements are no multiple of ", rest);
  }
  *open = x.count() / rest;
  return reshape(x, shape);
}

Datum lower_transpose(Call& call) {
  const Value a = call.tensor("a");
  Ints order = call.axes("perm", a.rank());
  if (!call.has("perm")) std::ranges::reverse(order);
  if (std::ssize(order) != a.rank()) {
    throw call.error("perm", "must name each axis of ", a.shape(), " once, but is ", order);
  }
  return transpose(a, order);
}

Datum squeeze(Call& call) {
  const Value x = call.tensor("input");
  const bool all_ones = !call.has("axis") || call.integers("axis").empty();
  const Ints named = call.axes("axis", x.rank());
  Dims shape;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    const bool drops = all_ones ? call.builder().decide(equals(x.size(axis), 1))
                                : std::ranges::count(named, axis) > 0;
    if (drops && !call.builder().require(equals(x.size(axis), 1))) {
      throw Error("cannot squeeze axis ", axis, " of ", x.shape(), ": its size is ", x.size(axis));
    }
    if (!drops) shape.push_back(x.size(axis));
  }
  return reinterpret(x, shape);
}

Datum reverse(Call& call) {
  const Value x = call.tensor("tensor");
  Window window = Window::whole(x.shape());
  for (const std::int64_t axis : call.axes("axis", x.rank())) {
    window.start[axis] = x.size(axis) - 1;
    window.step[axis] = -1;
  }
  return slice(x, window);
}

}  // namespace

void add_shape_ops(Registry& ops) {
  const Param out_type = dtype("out_type").otherwise("int32");
  ops.add({.name = "shape",
           .doc = "The sizes of the axes, as a vector.",
           .params = {tensor("input"), out_type},
           .lower =
               [](Call& call) {
                 const Value x = call.tensor("input");
                 return known(call, {x.rank()}, x.shape());
               }},
          {"shape([[1, 2, 3], [4, 5, 6]])", "[2, 3]"});
  ops.add({.name = "size",
           .doc = "The number of elements. With `axis`, it is the size of that axis, which takes "
                  "its dtype from its use as a literal does.",
           .params = {tensor("input"), out_type, integer("axis").or_none()},
           .lower = [](Call& call) -> Datum {
             const Value x = call.tensor("input");
             return call.has("axis") ? Datum::of_size(call.builder(), x.size(call.axis(x.rank())))
                                     : known(call, {}, {x.count()});
           }},
          {"size([[1, 2, 3], [4, 5, 6]])", "6"});
  ops.add({.name = "rank",
           .doc = "The number of axes.",
           .params = {tensor("input"), out_type},
           .lower = [](Call& call) { return known(call, {}, {call.tensor("input").rank()}); }},
          {"rank([[1, 2, 3], [4, 5, 6]])", "2"});
  ops.add({.name = "identity",
           .doc = "The input, unchanged.",
           .params = {tensor("input")},
           .lower =
               [](Call& call) {
                 Datum same = call.tensor("input");
                 same.labels = call.datum("input").labels;
                 return same;
               }},
          {"identity([1, 2])", "[1, 2]"});
  ops.add({.name = "has_dtype",
           .doc = "Whether the input has that dtype.",
           .params = {tensor("input"), dtype("dtype")},
           .lower =
               [](Call& call) {
                 return call.builder().constant(
                     Tensor::scalar(call.tensor("input").dtype() == call.dtype("dtype")));
               }},
          {"has_dtype([1.5], float32)", "true"});
  ops.add({.name = "reshape",
           .doc = "The same elements under another shape, in which one size may be -1. With "
                  "`copy_zeros`, a 0 stands for the old size of that axis.",
           .params = {tensor("tensor"), integers("shape"), flag("copy_zeros").keyword()},
           .lower = lower_reshape},
          {"reshape([1, 2, 3, 4, 5, 6], [2, -1])", "[[1, 2, 3], [4, 5, 6]]"});
  ops.add({.name = "expand_dims",
           .doc = "Adds axes of size 1, at those places in the result.",
           .params = {tensor("input"), integers("axis")},
           .lower =
               [](Call& call) {
                 Value x = call.tensor("input");
                 for (const std::int64_t axis :
                      call.sorted_axes("axis", x.rank() + std::ssize(call.integers("axis"))))
                   x = expand_dims(x, axis);
                 return x;
               }},
          {"expand_dims([1, 2], axis=1)", "[[1], [2]]"});
  ops.add({.name = "squeeze",
           .doc = "Drops axes of size 1: those that `axis` names, or else all of them.",
           .params = {tensor("input"), integers("axis").or_none()},
           .lower = squeeze},
          {"squeeze([[1], [2]])", "[1, 2]"});
  ops.add({.name = "transpose",
           .doc = "Axis i of the result is axis perm[i] of a. By default the axes are reversed.",
           .params = {tensor("a"), integers("perm").or_none()},
           .lower = lower_transpose},
          {"transpose([[1, 2, 3], [4, 5, 6]])", "[[1, 4], [2, 5], [3, 6]]"});
  ops.add({.name = "matrix_transpose",
           .doc = "Swaps the last two axes.",
           .params = {tensor("a")},
           .lower =
               [](Call& call) {
                 const Value a = call.tensor("a");
                 if (a.rank() < 2)
                   throw call.error("a", "must have two axes or more, not ", a.shape());
                 return swap_last_axes(a);
               }},
          {"matrix_transpose([[[1, 2]], [[3, 4]]])", "[[[1], [2]], [[3], [4]]]"});
  ops.add(
      {.name = "broadcast_to",
       .doc = "Stretches the input to a shape.",
       .params = {tensor("input"), integers("shape")},
       .lower = [](Call& call) { return broadcast_to(call.tensor("input"), call.shape("shape")); }},
      {"broadcast_to([1, 2], [2, 2])", "[[1, 2], [1, 2]]"});
  ops.add({.name = "reverse",
           .doc = "Reverses the order of the elements along some axes.",
           .params = {tensor("tensor"), integers("axis")},
           .lower = reverse},
          {"reverse([[1, 2], [3, 4]], axis=1)", "[[2, 1], [4, 3]]"});
}

}  // namespace tsrun

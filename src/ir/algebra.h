#pragma once

#include <optional>

#include "ir/geometry.h"
#include "ir/value.h"
#include "kernels/scalar.h"

// Tensor algebra on Values: what ops are written in. These functions broadcast, and compute the
// 16-bit floats in float32. They throw on shapes that do not fit, but trust dtypes and axes.

namespace tsrun {

/// The items from `begin` up to `end`.
template <class List>
List part_of(const List& list, std::int64_t begin, std::int64_t end) {
  return List(list.begin() + begin, list.begin() + end);
}

Ints joined(Ints first, const Ints& second);
Dims joined(Dims first, const Dims& second);

/// Item i of the result is item order[i] of the list.
template <class List>
List permuted(const List& list, const Ints& order) {
  List result;
  result.reserve(order.size());
  for (const std::int64_t axis : order) result.push_back(list[axis]);
  return result;
}

/// Builder::require(), for two shapes to be equal.
bool require_equal(Builder& builder, const Dims& a, const Dims& b);

/// The size that both stretch to, if there is one.
std::optional<Dim> broadcast_sizes(Builder& builder, Dim a, Dim b, bool favours_first = false);
/// The shape that both stretch to.
Dims broadcast_shapes(Builder& builder, const Dims& a, const Dims& b);

/// Why two shapes are not equal: "their ranks differ", or "sizes 2 and 3 differ".
std::string difference(const Dims& a, const Dims& b);

/// A scalar of the dtype of `like`.
Value scalar_like(Value like, double number);
/// The same for a size, which must fit.
Value size_like(Value like, Dim size);
/// Zeros, false or empty strings.
Value zeros(Builder& builder, const ValueType& type);
/// The int64 vector 0, 1, ..., count - 1.
Value iota(Builder& builder, Dim count);
/// 0, 1, ... along one axis of a tensor of that shape, as int64 with size 1 on the others.
Value iota_along(Builder& builder, const Dims& shape, std::int64_t axis);
inline Value zeros_like(Value x) { return zeros(x.builder(), x.type()); }

Value cast(Value x, DType dtype);
/// `x` as float32 if it is a 16-bit float, so that a longer formula rounds only once.
Value widen(Value x);
Value map(Scalar function, std::vector<Value> operands);
Value select(Value condition, Value if_true, Value if_false);

Value reshape(Value x, Dims shape);
/// The same, where the counts are known to be equal, though they may be other expressions.
Value reinterpret(Value x, Dims shape);
/// `x` under `shape`, if its own can be taken to be that.
std::optional<Value> conform(Value x, const Dims& shape);
/// `x` under the numbers that its sizes have in the run at hand.
Value with_fixed_shape(Value x);
Value expand_dims(Value x, std::int64_t axis);
Value transpose(Value x, Ints order);
Value swap_last_axes(Value x);
/// Takes out the axis `from`, and puts it in as the axis `to`.
Value move_axis(Value x, std::int64_t from, std::int64_t to);
Value flip(Value x, std::int64_t axis);
/// `x` in that window of a tensor of `shape`, which holds the scalar `background` elsewhere.
Value embed(Value x, const Window& window, const Dims& shape, Value background);
Value broadcast_to(Value x, Dims shape);
/// Sums over the axes along which `shape` was stretched.
Value sum_to(Value x, const Dims& shape);
Value slice(Value x, Window window);
Value slice_axis(Value x, std::int64_t axis, Dim start, Dim size, std::int64_t step = 1);
/// See prim::Assemble.
Value assemble(Dims shape, const std::vector<Value>& pieces, const std::vector<Window>& windows);
Value concat(const std::vector<Value>& pieces, std::int64_t axis);
/// Replaces `axis` of `table` by the axes of `indices`, past the `batch_axes` that both start with.
Value gather(Value table, Value indices, std::int64_t axis, std::int64_t batch_axes = 0);

/// The reverse of gather(): `table`, with `updates` combined into those places or put there.
Value scatter(Value table, Value indices, Value updates, std::optional<Reduction> combine,
              std::int64_t axis = 0, std::int64_t batch_axes = 0);

/// Along the first axis, each place gets the mean of its own value and its updates. That of
/// integers is rounded down.
Value scatter_mean(Value table, Value indices, Value updates);

/// The running reduction along an axis. If `exclusive`, an element is not part of its own result.
Value accumulate(Reduction reduction, Value x, std::int64_t axis, bool exclusive = false,
                 bool reverse = false);
/// The int64 positions of the first `count` elements along the last axis, once it is sorted.
Value sorted_positions(Value x, Dim count, bool descending);

/// `axes` are sorted.
Value reduce(Reduction reduction, Value x, const Ints& axes, bool keep_axes = false);
inline Value sum(Value x, const Ints& axes, bool keep_axes = false) {
  return reduce(Reduction::Sum, x, axes, keep_axes);
}
/// first, first + 1, ..., end - 1.
Ints axis_range(std::int64_t first, std::int64_t end);
/// Of rank 2 or more each; the leading axes broadcast.
Value matmul(Value a, Value b, bool may_round_left = false);

/// See prim::Mark.
Value watch(Value x);
Value stop_gradient(Value x);

/// See prim::Choose. The two must have one dtype and rank.
Value choose(Value flag, Value if_true, Value if_false);

inline Value operator-(Value x) { return map(Scalar::Negate, {x}); }
inline Value operator+(Value a, Value b) { return map(Scalar::Add, {a, b}); }
inline Value operator-(Value a, Value b) { return map(Scalar::Subtract, {a, b}); }
inline Value operator*(Value a, Value b) { return map(Scalar::Multiply, {a, b}); }
inline Value operator/(Value a, Value b) { return map(Scalar::Divide, {a, b}); }
inline Value operator<(Value a, Value b) { return map(Scalar::Less, {a, b}); }
inline Value operator+(Value a, double b) { return a + scalar_like(a, b); }
inline Value operator-(Value a, double b) { return a - scalar_like(a, b); }
inline Value operator*(Value a, double b) { return a * scalar_like(a, b); }
inline Value operator/(Value a, double b) { return a / scalar_like(a, b); }
inline Value operator<(Value a, double b) { return a < scalar_like(a, b); }
inline Value operator>(Value a, double b) { return scalar_like(a, b) < a; }
inline Value operator-(double a, Value b) { return scalar_like(b, a) - b; }
inline Value operator/(double a, Value b) { return scalar_like(b, a) / b; }
inline Value operator+(Value a, Dim b) { return a + size_like(a, b); }
inline Value operator-(Value a, Dim b) { return a - size_like(a, b); }
inline Value operator*(Value a, Dim b) { return a * size_like(a, b); }
inline Value operator/(Value a, Dim b) { return a / size_like(a, b); }
inline Value operator<(Value a, Dim b) { return a < size_like(a, b); }
inline Value operator<=(Value a, Value b) { return map(Scalar::LessEqual, {a, b}); }
inline Value operator&(Value a, Value b) { return map(Scalar::And, {a, b}); }
inline Value operator|(Value a, Value b) { return map(Scalar::Or, {a, b}); }
inline Value operator!(Value x) { return map(Scalar::Not, {x}); }
/// `x` where `mask` holds, and 0 elsewhere.
inline Value masked(Value mask, Value x) { return select(mask, x, scalar_like(x, 0)); }
inline Value equal(Value a, Value b) { return map(Scalar::Equal, {a, b}); }
inline Value equal(Value a, double b) { return equal(a, scalar_like(a, b)); }
inline Value maximum(Value a, Value b) { return map(Scalar::Maximum, {a, b}); }
inline Value maximum(Value a, double b) { return maximum(a, scalar_like(a, b)); }
inline Value minimum(Value a, Value b) { return map(Scalar::Minimum, {a, b}); }
inline Value minimum(Value a, double b) { return minimum(a, scalar_like(a, b)); }
inline Value abs(Value x) { return map(Scalar::Abs, {x}); }
inline Value exp(Value x) { return map(Scalar::Exp, {x}); }
inline Value log(Value x) { return map(Scalar::Log, {x}); }
inline Value sqrt(Value x) { return map(Scalar::Sqrt, {x}); }

}  // namespace tsrun

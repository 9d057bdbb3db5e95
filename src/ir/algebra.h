#pragma once

#include "ir/builder.h"

// Tensor algebra on Values: what ops are written in. These functions broadcast, and compute the
// 16-bit floats in float32. They throw on shapes that do not fit, but trust dtypes and axes.

namespace tsrun {

/// The sizes from `begin` up to `end`.
Shape part_of(const Shape& shape, std::int64_t begin, std::int64_t end);
Shape joined(Shape first, const Shape& second);

/// The shape that both stretch to.
Shape broadcast_shapes(const Shape& a, const Shape& b);

/// Why two shapes are not equal: "their ranks differ", or "sizes 2 and 3 differ".
std::string difference(const Shape& a, const Shape& b);

/// A scalar of the dtype of `like`.
Value scalar_like(Value like, double number);
/// Zeros, false or empty strings.
Value zeros(Builder& builder, const TensorType& type);
/// The int64 vector 0, 1, ..., count - 1.
Value iota(Builder& builder, std::int64_t count);
/// 0, 1, ... along one axis of a tensor of that shape, as int64 with size 1 on the others.
Value iota_along(Builder& builder, const Shape& shape, std::int64_t axis);
inline Value zeros_like(Value x) { return zeros(x.builder(), x.type()); }

Value cast(Value x, DType dtype);
/// `x` as float32 if it is a 16-bit float, so that a longer formula rounds only once.
Value widen(Value x);
Value map(Scalar function, std::vector<Value> operands);
Value select(Value condition, Value if_true, Value if_false);

Value reshape(Value x, Shape shape);
Value expand_dims(Value x, std::int64_t axis);
Value transpose(Value x, Ints order);
Value swap_last_axes(Value x);
/// Takes out the axis `from`, and puts it in as the axis `to`.
Value move_axis(Value x, std::int64_t from, std::int64_t to);
Value flip(Value x, std::int64_t axis);
/// `x` in that window of a tensor of `shape`, which holds the scalar `background` elsewhere.
Value embed(Value x, const Window& window, const Shape& shape, Value background);
Value broadcast_to(Value x, Shape shape);
Value slice(Value x, Window window);
Value slice_axis(Value x, std::int64_t axis, std::int64_t start, std::int64_t size,
                 std::int64_t step = 1);
/// See prim::Assemble.
Value assemble(Shape shape, const std::vector<Value>& pieces, const std::vector<Window>& windows);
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
Value sorted_positions(Value x, std::int64_t count, bool descending);

/// `axes` are sorted.
Value reduce(Reduction reduction, Value x, const Ints& axes, bool keep_axes = false);
inline Value sum(Value x, const Ints& axes, bool keep_axes = false) {
  return reduce(Reduction::Sum, x, axes, keep_axes);
}
/// first, first + 1, ..., end - 1.
Ints axis_range(std::int64_t first, std::int64_t end);
/// Of rank 2 or more each; the leading axes broadcast.
Value matmul(Value a, Value b);

/// See prim::Mark.
inline Value watch(Value x) { return x.builder().emit(prim::Mark{}, {x}); }
inline Value stop_gradient(Value x) { return x.builder().emit(prim::Mark{true}, {x}); }
/// See prim::Choose. The two must have one type.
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

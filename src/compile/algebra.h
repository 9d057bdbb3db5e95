#pragma once

#include "compile/builder.h"

// Tensor algebra on Values: what ops are written in. These functions broadcast, and compute the
// 16-bit floats in float32. They throw on shapes that do not fit, but trust dtypes and axes.

namespace tsrun {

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

Value cast(Value x, DType dtype);
/// `x` as float32 if it is a 16-bit float, so that a longer formula rounds only once.
Value widen(Value x);
Value map(Scalar function, std::vector<Value> operands);
Value select(Value condition, Value if_true, Value if_false);

Value reshape(Value x, Shape shape);
Value expand_dims(Value x, std::int64_t axis);
Value transpose(Value x, Dims order);
Value swap_last_axes(Value x);
Value broadcast_to(Value x, Shape shape);
Value slice(Value x, Window window);
Value slice_axis(Value x, std::int64_t axis, std::int64_t start, std::int64_t size,
                 std::int64_t step = 1);
/// See prim::Assemble.
Value assemble(Shape shape, const std::vector<Value>& pieces, const std::vector<Window>& windows);
Value concat(const std::vector<Value>& pieces, std::int64_t axis);
/// Replaces `axis` of `table` by the axes of `indices`, past the `batch_axes` that both start with.
Value gather(Value table, Value indices, std::int64_t axis, std::int64_t batch_axes = 0);

/// `axes` are sorted.
Value reduce(Reduction reduction, Value x, const Dims& axes, bool keep_axes = false);
/// Of rank 2 or more each; the leading axes broadcast.
Value matmul(Value a, Value b);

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

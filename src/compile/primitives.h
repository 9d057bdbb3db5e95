#pragma once

#include <span>
#include <variant>

#include "core/tensor.h"
#include "kernels/scalar.h"

// The few operations that every op is lowered to. Ops check and broadcast their arguments, so a
// primitive sees tidy inputs; and none has an empty result, which the Builder makes a constant.

namespace tsrun {

using InputTypes = std::span<const TensorType* const>;

/// Evenly spaced positions along each axis of a tensor.
struct Window {
  Dims start;
  Dims step;
  Shape size;

  static Window whole(const Shape& shape) {
    return {Dims(shape.size(), 0), Dims(shape.size(), 1), shape};
  }
  bool operator==(const Window&) const = default;
};

namespace prim {

/// The run's feed of that number.
struct Input {
  std::size_t index;
  TensorType type;
  TensorType infer(InputTypes) const { return type; }
  bool operator==(const Input&) const = default;
};

struct Constant {
  Tensor value;
  TensorType infer(InputTypes) const { return value.type(); }
  bool operator==(const Constant& other) const { return identical(value, other.value); }
};

/// The int64 vector 0, 1, ..., count - 1.
struct Iota {
  std::int64_t count;
  TensorType infer(InputTypes) const { return {DType::Int64, {count}}; }
  bool operator==(const Iota&) const = default;
};

/// A scalar function, over inputs of one shape.
struct Map {
  Scalar function;
  DType result;
  TensorType infer(InputTypes in) const { return {result, in[0]->shape}; }
  bool operator==(const Map&) const = default;
};

struct Reshape {
  Shape shape;
  TensorType infer(InputTypes in) const { return {in[0]->dtype, shape}; }
  bool operator==(const Reshape&) const = default;
};

/// Axis i of the result is axis order[i] of the input.
struct Transpose {
  Dims order;
  TensorType infer(InputTypes in) const;
  bool operator==(const Transpose&) const = default;
};

/// Stretches the input to `shape` by NumPy's rule.
struct Broadcast {
  Shape shape;
  TensorType infer(InputTypes in) const { return {in[0]->dtype, shape}; }
  bool operator==(const Broadcast&) const = default;
};

struct Slice {
  Window window;
  TensorType infer(InputTypes in) const { return {in[0]->dtype, window.size}; }
  bool operator==(const Slice&) const = default;
};

/// Writes each input into its window of the result, in order; together they cover it. This is
/// concatenation, padding, and the reverse of a slice.
struct Assemble {
  Shape shape;
  std::vector<Window> windows;
  TensorType infer(InputTypes in) const { return {in[0]->dtype, shape}; }
  bool operator==(const Assemble&) const = default;
};

/// out[b, o, k, i] = table[b, o, indices[b, k], i], with int32 or int64 indices.
struct Gather {
  TensorType infer(InputTypes in) const;
  bool operator==(const Gather&) const = default;
};

/// Drops `axes`, which are sorted. A position counts through all of them in row-major order.
struct Reduce {
  Reduction reduction;
  Dims axes;
  TensorType infer(InputTypes in) const;
  bool operator==(const Reduce&) const = default;
};

/// [batch..., m, k] times [batch..., k, n], in float32, float64, int32 or int64.
struct MatMul {
  TensorType infer(InputTypes in) const;
  bool operator==(const MatMul&) const = default;
};

}  // namespace prim

using Primitive = std::variant<prim::Input, prim::Constant, prim::Iota, prim::Map, prim::Reshape,
                               prim::Transpose, prim::Broadcast, prim::Slice, prim::Assemble,
                               prim::Gather, prim::Reduce, prim::MatMul>;

/// Lets std::visit take a list of lambdas.
template <class... Lambdas>
struct Overloaded : Lambdas... {
  using Lambdas::operator()...;
};
template <class... Lambdas>
Overloaded(Lambdas...) -> Overloaded<Lambdas...>;

}  // namespace tsrun

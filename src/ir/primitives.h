#pragma once

#include <functional>
#include <optional>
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
  Ints start;
  Ints step;
  Shape size;

  static Window whole(const Shape& shape) {
    return {Ints(shape.size(), 0), Ints(shape.size(), 1), shape};
  }
  bool operator==(const Window&) const = default;
};

/// Windows that slide over the middle axes of a tensor [batch, spatial..., channels], unpadded.
struct Sliding {
  Shape size;
  Ints strides;
  Ints dilations;

  std::size_t rank() const { return size.size(); }
  /// How many positions a window spans along a spatial axis.
  std::int64_t reach(std::size_t axis) const { return (size[axis] - 1) * dilations[axis] + 1; }
  /// [batch, windows..., size..., channels], for an input of `shape`.
  Shape unfolded(const Shape& shape) const;
  /// Those of that shape that run within a window.
  Ints window_axes() const;
  bool operator==(const Sliding&) const = default;
};

/// Work that only the host can do: on strings and images, printing and failing.
struct HostCall {
  std::string name;
  TensorType result;
  bool has_effect = false;  ///< It must run each time, even on constants.
  std::function<Tensor(const std::vector<Tensor>& inputs)> run;
};

struct Program;

namespace prim {

/// A value that is supplied for each run.
struct Input {
  enum class Source : std::uint8_t {
    Feed,
    Step,      ///< The int64 number of the run, or in a loop's body of the iteration.
    Variable,  ///< Its value at the start of the run.
    Carried,   ///< Computed by an earlier plan; in a loop's body, an input of the loop.
  };

  Source source;
  std::size_t index;
  TensorType type;

  /// Whether it is supplied on the device of its origin, and not on the host.
  bool is_resident() const { return source == Source::Variable || source == Source::Carried; }
  TensorType infer(InputTypes) const { return type; }
  bool operator==(const Input&) const = default;
};

/// Stands for a value of a loop while its body is built. No finished program has one.
struct Placeholder {
  TensorType type;
  TensorType infer(InputTypes) const { return type; }
  bool operator==(const Placeholder&) const { return false; }
};

/// Its input, but never merged with an equal value, so that a gradient can be asked for it alone.
/// Marks are removed before a program is planned.
struct Mark {
  bool stops_gradient = false;
  TensorType infer(InputTypes in) const { return *in[0]; }
  bool operator==(const Mark&) const { return false; }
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
  Ints order;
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

/// The table, after table[b, o, indices[b, k], i] has taken in updates[b, o, k, i] for each k in
/// order: by `combine`, or else by being replaced. The inputs are the table, indices and updates.
struct Scatter {
  std::optional<Reduction> combine;
  TensorType infer(InputTypes in) const { return *in[0]; }
  bool operator==(const Scatter&) const = default;
};

/// A view of every window of its input. Convolution and pooling are built on it.
struct Unfold {
  Sliding sliding;
  TensorType infer(InputTypes in) const { return {in[0]->dtype, sliding.unfolded(in[0]->shape)}; }
  bool operator==(const Unfold&) const = default;
};

/// The reverse of Unfold: each element is the sum of those that would show it.
struct Fold {
  Sliding sliding;
  Shape shape;
  TensorType infer(InputTypes in) const { return {in[0]->dtype, shape}; }
  bool operator==(const Fold&) const = default;
};

/// The running Sum, Product, Max or Min along the middle axis of three.
struct Accumulate {
  Reduction reduction;
  TensorType infer(InputTypes in) const { return *in[0]; }
  bool operator==(const Accumulate&) const = default;
};

/// The int64 positions of the first `count` elements of each row of a matrix, once it is sorted.
/// Equal elements keep their order, and NaN is the largest.
struct Sort {
  std::int64_t count;
  bool descending;
  TensorType infer(InputTypes in) const { return {DType::Int64, {in[0]->shape[0], count}}; }
  bool operator==(const Sort&) const = default;
};

/// Drops `axes`, which are sorted. A position counts through all of them in row-major order.
struct Reduce {
  Reduction reduction;
  Ints axes;
  /// Of several equal extremes, the first takes the whole gradient, in place of an equal share.
  bool favours_first = false;

  TensorType infer(InputTypes in) const;
  bool operator==(const Reduce&) const = default;
};

/// [batch..., m, k] times [batch..., k, n], in float32, float64, int32 or int64.
struct MatMul {
  TensorType infer(InputTypes in) const;
  bool operator==(const MatMul&) const = default;
};

/// The second input if the first, a bool scalar, is true, and else the third. What only the other
/// one needs is not run.
struct Choose {
  TensorType infer(InputTypes in) const { return *in[1]; }
  bool operator==(const Choose&) const = default;
};

/// A token: it has no meaningful value, and to need it is to need all its inputs. If it
/// `is_conditional`, the first is a bool scalar, and the others are needed only if that is true.
struct Group {
  bool is_conditional = false;
  TensorType infer(InputTypes) const { return {DType::Bool, {}}; }
  bool operator==(const Group&) const = default;
};

struct Host {
  std::shared_ptr<const HostCall> call;
  TensorType infer(InputTypes) const { return call->result; }
  bool operator==(const Host&) const = default;
};

/// Runs `body` again and again. Its own value is the int64 number of trips.
///
/// The inputs are `carried` values to start from, `sliced` tensors of which a trip sees one row,
/// and then values that every trip sees whole. The body's outputs are the next carried values; then
/// rows to stack; and if it `stops`, a last bool that says whether to go on.
struct Loop {
  std::shared_ptr<const Program> body;
  std::size_t carried = 0;
  std::size_t sliced = 0;
  std::int64_t trips = 0;  ///< Unless it stops.
  bool stops = false;
  bool reverse = false;  ///< The iteration counts down to 0.

  TensorType infer(InputTypes) const { return {DType::Int64, {}}; }
  bool operator==(const Loop&) const = default;
};

/// What a Loop made of that output of its body: the last value, or the stack. Or else a token: the
/// body's effects run only if this is needed.
struct Result {
  std::optional<std::size_t> output;
  TensorType type;
  TensorType infer(InputTypes) const { return type; }
  bool operator==(const Result&) const = default;
};

}  // namespace prim

using Primitive =
    std::variant<prim::Input, prim::Placeholder, prim::Mark, prim::Constant, prim::Iota, prim::Map,
                 prim::Reshape, prim::Transpose, prim::Broadcast, prim::Slice, prim::Assemble,
                 prim::Gather, prim::Scatter, prim::Unfold, prim::Fold, prim::Accumulate,
                 prim::Sort, prim::Reduce, prim::MatMul, prim::Choose, prim::Group, prim::Host,
                 prim::Loop, prim::Result>;

/// Lets std::visit take a list of lambdas.
template <class... Lambdas>
struct Overloaded : Lambdas... {
  using Lambdas::operator()...;
};
template <class... Lambdas>
Overloaded(Lambdas...) -> Overloaded<Lambdas...>;

}  // namespace tsrun

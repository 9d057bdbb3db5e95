#pragma once

#include <concepts>

#include "core/bindings.h"
#include "core/text.h"
#include "ir/algebra.h"

// What a primitive must say about itself. Ops check and broadcast their arguments, so a primitive
// sees tidy inputs.

namespace tsrun {

using InputTypes = std::span<const ValueType* const>;

/// A gradient that has arrived at a result, and the input to pass it back to.
struct Backward {
  Value result;
  Value gradient;
  std::vector<Value> inputs;
  std::size_t input;

  Value x() const { return inputs[input]; }
};

/// A gradient, or a term of one.
struct Flow {
  Flow(Value gradient) : value(gradient) {}  // NOLINT(google-explicit-constructor)

  Value value;
  /// If it comes out of a branch: whether that is taken. If not, `value` stands for zeros and must
  /// not be computed.
  std::optional<Value> is_live;
  /// If it comes from a slice: where it lies among zeros.
  std::optional<Window> window;
  /// If it goes to a loop: the output of the body that it is for.
  std::size_t output = 0;
  /// If it passes by the input, to a value that the input is made of.
  std::optional<Value> to;
};

/// Empty where it is zero.
using Gradient = std::optional<Flow>;

/// A value under vmap: with a first axis for the rows, or shared by them all.
struct Batched {
  Value value;
  bool has_rows = true;
};

/// Empty if the rows cannot be computed together.
using Vmapped = std::optional<Batched>;

/// An instruction under vmap that has an input with rows.
struct Vmap {
  Builder& builder;
  Dim rows;
  std::vector<Batched> inputs;
  ValueType type;  ///< Of the result for one row.

  Dims with_rows(const Dims& shape) const { return joined({rows}, shape); }
  Window with_rows(const Window& window) const {
    return {joined({0}, window.start), joined({1}, window.step), with_rows(window.size)};
  }
  static Ints past_rows(Ints axes);

  std::vector<Value> values() const;
  /// An input with rows, even if they all share it.
  Value lifted(std::size_t input) const;
  std::vector<Value> all_lifted() const;
  /// The same with the rows joined to the first axis, for a primitive that keeps that axis apart.
  std::vector<Value> all_merged() const;
  /// `value` in the shape of the result.
  Batched result(Value value) const { return {reshape(value, with_rows(type.shape))}; }
  /// The same for one whose rows are along `axis`. They move in memory too, since the layout
  /// decides the order of a sum.
  Batched result_along(Value value, std::int64_t axis) const;
};

/// The one measure of work, for profiles, summaries and the choice of a device.
struct Cost {
  /// Two for each multiply-add of a product, and one for each other function of an element, be it a
  /// sum or an exponential.
  double flops = 0;
  double product_flops = 0;  ///< The part of those that is in matrix products.
  double additions = 0;      ///< The time of everything else, in units of one addition.
  double launches = 0;       ///< The kernels that it adds, given that maps and views fuse.

  /// Of a kernel that only moves that many elements.
  static Cost of_moving(double elements) { return {.additions = 4 * elements, .launches = 1}; }
  void add(const Cost& more, double times = 1);
};

/// An instruction at the sizes that are usual for it.
struct Sized {
  const Bindings& sizes;
  InputTypes inputs;
  const ValueType& type;

  double operator()(Dim size) const {
    return static_cast<double>(std::max<std::int64_t>(sizes.estimate(size), 0));
  }
  double count() const { return (*this)(type.count()); }
  double count_of(std::size_t input) const { return (*this)(inputs[input]->count()); }
};

template <class P>
concept HasRules = requires(const P& primitive, InputTypes types, const Backward& backward,
                            const Vmap& vmap, const Sized& sized) {
  { P::name } -> std::convertible_to<std::string_view>;
  { primitive.infer(types) } -> std::same_as<ValueType>;
  // The sizes that it names, other than in the types of its inputs and result.
  { primitive.sizes() } -> std::same_as<Dims>;
  // Asked once for each float input that needs one.
  { primitive.gradient(backward) } -> std::same_as<Gradient>;
  { primitive.vmap(vmap) } -> std::same_as<Vmapped>;
  { primitive.cost(sized) } -> std::same_as<Cost>;
  // Its attributes, as text.
  { primitive.print() } -> std::same_as<std::string>;
  // Equal instructions are merged.
  { primitive == primitive } -> std::same_as<bool>;
};

/// A primitive that only shows its one input in another arrangement. It says where each of its
/// elements lies in an input of that shape.
template <class P>
concept IsView = requires(const P& primitive, const Dims& from) {
  { primitive.layout(from) } -> std::same_as<Layout>;
};

/// A primitive that gives values to the symbols in its `binds` when it runs.
template <class P>
concept BindsSizes = std::same_as<decltype(P::binds), Symbols>;

/// Builder::emit(), for the rules. It is defined with the Builder, which needs all primitives.
template <class P>
Value emit(Builder& builder, P primitive, const std::vector<Value>& inputs);

}  // namespace tsrun

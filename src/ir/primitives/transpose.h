#pragma once

#include "ir/rules.h"

namespace tsrun::prim {

/// Axis i of the result is axis order[i] of the input.
struct Transpose {
  static constexpr std::string_view name = "transpose";

  Ints order;

  Layout layout(const Dims& from) const { return {0, permuted(row_major_strides(from), order)}; }

  ValueType infer(InputTypes in) const { return {in[0]->dtype, permuted(in[0]->shape, order)}; }
  Dims sizes() const { return {}; }
  Gradient gradient(const Backward& at) const { return transpose(at.gradient, inverse_of(order)); }
  Vmapped vmap(const Vmap& at) const {
    return at.result(transpose(at.inputs[0].value, joined({0}, Vmap::past_rows(order))));
  }
  Cost cost(const Sized&) const { return {}; }
  std::string print() const { return cat(order); }
  bool operator==(const Transpose&) const = default;
};

}  // namespace tsrun::prim

#pragma once

#include "ir/rules.h"

namespace tsrun::prim {

/// [batch..., m, k] times [batch..., k, n], in float32, float64, int32 or int64.
struct MatMul {
  static constexpr std::string_view name = "matmul";

  /// If the right operand is quantised weights, a device may round the left one to 8 bits.
  bool may_round_left = false;

  ValueType infer(InputTypes in) const {
    ValueType type = *in[0];
    type.shape.back() = in[1]->shape.back();
    return type;
  }
  Dims sizes() const { return {}; }
  Gradient gradient(const Backward& at) const;
  Vmapped vmap(const Vmap& at) const;
  Cost cost(const Sized& at) const {
    const double flops = 2 * at.count() * at(at.inputs[0]->shape.back());
    return {.flops = flops, .product_flops = flops, .launches = 1};
  }
  std::string print() const { return may_round_left ? "rounded" : ""; }
  bool operator==(const MatMul&) const = default;
};

}  // namespace tsrun::prim

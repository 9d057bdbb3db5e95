#pragma once

#include "ir/rules.h"
#include "ir/windows.h"

namespace tsrun::prim {

/// The reverse of Unfold: each element is the sum of those that would show it.
struct Fold {
  static constexpr std::string_view name = "fold";

  Sliding sliding;
  Dims shape;

  ValueType infer(InputTypes in) const { return {in[0]->dtype, shape}; }
  Dims sizes() const { return {}; }
  Gradient gradient(const Backward& at) const { return unfold(at.gradient, sliding); }
  Vmapped vmap(const Vmap& at) const {
    Fold merged = *this;
    merged.shape[0] *= at.rows;
    return at.result(emit(at.builder, std::move(merged), at.all_merged()));
  }
  Cost cost(const Sized& at) const {
    return {.flops = at.count_of(0), .additions = 4 * at.count(), .launches = 1};
  }
  std::string print() const { return cat(sliding); }
  bool operator==(const Fold&) const = default;
};

}  // namespace tsrun::prim

#pragma once

#include "ir/rules.h"
#include "ir/scalar_info.h"

namespace tsrun::prim {

/// A scalar function, over inputs of one shape.
struct Map {
  static constexpr std::string_view name = "map";

  Scalar function;
  DType result;

  ValueType infer(InputTypes in) const { return {result, in[0]->shape}; }
  Dims sizes() const { return {}; }
  Gradient gradient(const Backward& at) const;
  Vmapped vmap(const Vmap& at) const { return at.result(emit(at.builder, *this, at.all_lifted())); }
  Cost cost(const Sized& at) const {
    return {.flops = function == Scalar::Cast ? 0 : at.count(),
            .additions = at.count() * (info_of(function).cost + 1)};
  }
  std::string print() const { return cat(info_of(function).name); }
  bool operator==(const Map&) const = default;
};

}  // namespace tsrun::prim

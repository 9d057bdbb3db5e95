#pragma once

#include "ir/rules.h"
#include "ir/scalar_info.h"

namespace tsrun::prim {

/// The running Sum, Product, Max or Min along the middle axis of three.
struct Accumulate {
  static constexpr std::string_view name = "accumulate";

  Reduction reduction;

  ValueType infer(InputTypes in) const { return *in[0]; }
  Dims sizes() const { return {}; }
  Gradient gradient(const Backward& at) const;
  Vmapped vmap(const Vmap& at) const { return at.result(emit(at.builder, *this, at.all_merged())); }
  Cost cost(const Sized& at) const {
    return {.flops = at.count_of(0), .additions = 4 * at.count(), .launches = 1};
  }
  std::string print() const { return cat(name_of(reduction)); }
  bool operator==(const Accumulate&) const = default;
};

}  // namespace tsrun::prim

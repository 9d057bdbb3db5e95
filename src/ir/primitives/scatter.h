#pragma once

#include "ir/rules.h"
#include "ir/scalar_info.h"

namespace tsrun::prim {

/// The table, after table[b, o, indices[b, k], i] has taken in updates[b, o, k, i] for each k in
/// order: by `combine`, or else by being replaced. The inputs are the table, indices and updates.
struct Scatter {
  static constexpr std::string_view name = "scatter";

  std::optional<Reduction> combine;

  ValueType infer(InputTypes in) const { return *in[0]; }
  Dims sizes() const { return {}; }
  Gradient gradient(const Backward& at) const;
  Vmapped vmap(const Vmap& at) const { return at.result(emit(at.builder, *this, at.all_merged())); }
  Cost cost(const Sized& at) const {
    return {.flops = combine ? at.count_of(2) : 0, .additions = 4 * at.count(), .launches = 1};
  }
  std::string print() const { return combine ? cat(name_of(*combine)) : ""; }
  bool operator==(const Scatter&) const = default;
};

}  // namespace tsrun::prim

#pragma once

#include "ir/rules.h"

namespace tsrun::prim {

/// The second input if the first, a bool scalar, is true, and else the third. What only the other
/// one needs is not run.
struct Choose {
  static constexpr std::string_view name = "choose";

  Dims shape;
  Symbols binds;  ///< One for each axis on which the two differ.

  ValueType infer(InputTypes in) const { return {in[1]->dtype, shape}; }
  Dims sizes() const { return {}; }
  Gradient gradient(const Backward& at) const {
    // If its side is taken, the two have the same sizes.
    Flow flow(reinterpret(at.gradient, at.x().shape()));
    flow.is_live = at.input == 1 ? at.inputs[0] : !at.inputs[0];
    return flow;
  }
  Vmapped vmap(const Vmap& at) const {
    if (at.inputs[0].has_rows) return {};
    return at.result(emit(at.builder, Choose{at.with_rows(shape), binds},
                          {at.inputs[0].value, at.lifted(1), at.lifted(2)}));
  }
  Cost cost(const Sized& at) const { return Cost::of_moving(at.count()); }
  std::string print() const { return {}; }
  bool operator==(const Choose&) const = default;
};

}  // namespace tsrun::prim

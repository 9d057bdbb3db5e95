#pragma once

#include "ir/rules.h"

namespace tsrun::prim {

/// The same elements in the same order. It has no memory of its own.
struct Reshape {
  static constexpr std::string_view name = "reshape";

  Dims shape;

  Layout layout(const Dims&) const { return Layout::row_major(shape); }

  ValueType infer(InputTypes in) const { return {in[0]->dtype, shape}; }
  Dims sizes() const { return {}; }
  Gradient gradient(const Backward& at) const { return reshape(at.gradient, at.x().shape()); }
  Vmapped vmap(const Vmap& at) const { return at.result(at.inputs[0].value); }
  Cost cost(const Sized&) const { return {}; }
  std::string print() const { return {}; }
  bool operator==(const Reshape&) const = default;
};

}  // namespace tsrun::prim

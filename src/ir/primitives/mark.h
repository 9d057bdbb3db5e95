#pragma once

#include "ir/rules.h"

namespace tsrun::prim {

/// Its input, but never merged with an equal value, so that a gradient can be asked for it alone.
/// Marks are removed before a program is planned.
struct Mark {
  static constexpr std::string_view name = "mark";

  bool stops_gradient = false;

  ValueType infer(InputTypes in) const { return *in[0]; }
  Dims sizes() const { return {}; }
  Gradient gradient(const Backward& at) const { return stops_gradient ? Gradient() : at.gradient; }
  Vmapped vmap(const Vmap& at) const { return at.inputs[0]; }
  Cost cost(const Sized&) const { return {}; }
  std::string print() const { return stops_gradient ? "stops gradient" : ""; }
  bool operator==(const Mark&) const { return false; }
};

}  // namespace tsrun::prim

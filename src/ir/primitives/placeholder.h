#pragma once

#include "ir/rules.h"

namespace tsrun::prim {

/// Stands for a value of a loop while its body is built. No finished program has one.
struct Placeholder {
  static constexpr std::string_view name = "placeholder";

  ValueType type;
  Symbols binds;  ///< For the iteration: the sizes that change from trip to trip.

  ValueType infer(InputTypes) const { return type; }
  Dims sizes() const { return {}; }
  Gradient gradient(const Backward&) const { return {}; }
  Vmapped vmap(const Vmap&) const { return {}; }
  Cost cost(const Sized&) const { return {}; }
  std::string print() const { return {}; }
  bool operator==(const Placeholder&) const { return false; }
};

}  // namespace tsrun::prim

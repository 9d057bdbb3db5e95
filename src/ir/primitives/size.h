#pragma once

#include "ir/rules.h"

namespace tsrun::prim {

/// A size that is not fixed, as a scalar.
struct Size {
  static constexpr std::string_view name = "size";

  Dim value;
  DType dtype;

  ValueType infer(InputTypes) const { return {dtype, {}}; }
  Dims sizes() const { return {value}; }
  Gradient gradient(const Backward&) const { return {}; }
  Vmapped vmap(const Vmap&) const { return {}; }
  Cost cost(const Sized&) const { return {}; }
  std::string print() const { return cat(value); }
  bool operator==(const Size&) const = default;
};

}  // namespace tsrun::prim

#pragma once

#include "ir/rules.h"

namespace tsrun::prim {

/// Gives symbols the values of the elements of its int64 input. Its own value is a token.
struct Bind {
  static constexpr std::string_view name = "bind";

  Symbols binds;

  ValueType infer(InputTypes) const { return {DType::Bool, {}}; }
  Dims sizes() const { return {}; }
  Gradient gradient(const Backward&) const { return {}; }
  Vmapped vmap(const Vmap&) const {
    return {};  // Each row would have sizes of its own.
  }
  Cost cost(const Sized&) const { return {.launches = 2}; }
  std::string print() const {
    Dims sizes;
    for (const Symbol* symbol : binds) sizes.push_back(Dim::of(symbol));
    return cat(sizes);
  }
  bool operator==(const Bind&) const = default;
};

}  // namespace tsrun::prim

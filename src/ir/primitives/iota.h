#pragma once

#include "ir/rules.h"

namespace tsrun::prim {

/// The int64 vector 0, 1, ..., count - 1.
struct Iota {
  static constexpr std::string_view name = "iota";

  Dim count;

  ValueType infer(InputTypes) const { return {DType::Int64, {count}}; }
  Dims sizes() const { return {}; }
  Gradient gradient(const Backward&) const { return {}; }
  Vmapped vmap(const Vmap&) const { return {}; }
  Cost cost(const Sized&) const { return {}; }
  std::string print() const { return {}; }
  bool operator==(const Iota&) const = default;
};

}  // namespace tsrun::prim

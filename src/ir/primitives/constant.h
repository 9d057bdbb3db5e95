#pragma once

#include "ir/rules.h"

namespace tsrun::prim {

/// A tensor that is known beforehand.
struct Constant {
  static constexpr std::string_view name = "constant";

  Tensor value;

  ValueType infer(InputTypes) const { return value.type(); }
  Dims sizes() const { return {}; }
  Gradient gradient(const Backward&) const { return {}; }
  Vmapped vmap(const Vmap&) const { return {}; }
  Cost cost(const Sized&) const { return {}; }
  std::string print() const {
    return value.count() == 1 && value.dtype() != DType::String ? cat(value.number_at(0)) : "";
  }
  bool operator==(const Constant& other) const { return identical(value, other.value); }
};

}  // namespace tsrun::prim

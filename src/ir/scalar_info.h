#pragma once

#include <string_view>

#include "core/tensor.h"
#include "kernels/scalar.h"

namespace tsrun {

struct ScalarInfo {
  Scalar function;
  std::string_view name;
  int arity;
  int cost;  ///< Roughly, in additions.
};

const ScalarInfo& info_of(Scalar function);
std::string_view name_of(Reduction reduction);

/// The scalar that `reduction` starts from, and so what it gives for no elements.
Tensor identity_of(Reduction reduction, DType dtype);

constexpr bool is_comparison(Scalar f) { return f >= Scalar::Equal && f <= Scalar::LessEqual; }

}  // namespace tsrun

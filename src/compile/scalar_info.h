#pragma once

#include <string_view>

#include "core/dtype.h"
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

constexpr bool is_comparison(Scalar f) { return f >= Scalar::Equal && f <= Scalar::LessEqual; }

constexpr bool gives_position(Reduction r) {
  return r == Reduction::ArgMax || r == Reduction::ArgMin;
}

}  // namespace tsrun

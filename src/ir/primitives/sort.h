#pragma once

#include "ir/rules.h"

namespace tsrun::prim {

/// The int64 positions of the first `count` elements of each row of a matrix, once it is sorted.
/// Equal elements keep their order, and NaN is the largest.
struct Sort {
  static constexpr std::string_view name = "sort";

  Dim count;
  bool descending;

  ValueType infer(InputTypes in) const { return {DType::Int64, {in[0]->shape[0], count}}; }
  Dims sizes() const { return {}; }
  Gradient gradient(const Backward&) const { return {}; }
  Vmapped vmap(const Vmap& at) const { return at.result(emit(at.builder, *this, at.all_merged())); }
  Cost cost(const Sized& at) const { return {.additions = 64 * at.count_of(0), .launches = 4}; }
  std::string print() const { return descending ? "descending" : ""; }
  bool operator==(const Sort&) const = default;
};

}  // namespace tsrun::prim

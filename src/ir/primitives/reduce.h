#pragma once

#include <algorithm>

#include "ir/rules.h"
#include "ir/scalar_info.h"

namespace tsrun::prim {

/// Drops `axes`, which are sorted. A position counts through all of them in row-major order.
struct Reduce {
  static constexpr std::string_view name = "reduce";

  Reduction reduction;
  Ints axes;
  /// Of several equal extremes, the first takes the whole gradient, in place of an equal share.
  bool favours_first = false;

  ValueType infer(InputTypes in) const {
    ValueType type{gives_position(reduction) ? DType::Int64 : in[0]->dtype, {}};
    for (std::int64_t axis = 0; axis < in[0]->rank(); ++axis) {
      if (!std::ranges::binary_search(axes, axis)) type.shape.push_back(in[0]->shape[axis]);
    }
    return type;
  }
  Dims sizes() const { return {}; }
  Gradient gradient(const Backward& at) const;
  Vmapped vmap(const Vmap& at) const {
    return at.result(
        emit(at.builder, Reduce{reduction, Vmap::past_rows(axes), favours_first}, at.values()));
  }
  Cost cost(const Sized& at) const {
    return {.flops = at.count_of(0), .additions = 2 * at.count_of(0), .launches = 1};
  }
  std::string print() const { return cat(name_of(reduction), " ", axes); }
  bool operator==(const Reduce&) const = default;
};

}  // namespace tsrun::prim

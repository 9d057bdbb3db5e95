#pragma once

#include "ir/rules.h"

namespace tsrun::prim {

/// out[b, o, k, i] = table[b, o, indices[b, k], i], with int32 or int64 indices.
struct Gather {
  static constexpr std::string_view name = "gather";

  ValueType infer(InputTypes in) const {
    ValueType type = *in[0];
    type.shape[2] = in[1]->shape[1];
    return type;
  }
  Dims sizes() const { return {}; }
  Gradient gradient(const Backward& at) const {
    return scatter(zeros_like(at.x()), at.inputs[1], at.gradient, Reduction::Sum, 2, 1);
  }
  Vmapped vmap(const Vmap& at) const {
    if (at.inputs[0].has_rows) return at.result(emit(at.builder, *this, at.all_merged()));
    // A shared table is not copied: the rows' indices are put one after another.
    const Value table = at.inputs[0].value;
    const Dim picks = at.inputs[1].value.size(-1);
    const Value indices =
        reshape(move_axis(at.inputs[1].value, 0, 1), {table.size(0), at.rows * picks});
    const Value picked = emit(at.builder, *this, {table, indices});
    return at.result_along(
        reshape(picked, {table.size(0), table.size(1), at.rows, picks, table.size(3)}), 2);
  }
  Cost cost(const Sized& at) const { return Cost::of_moving(at.count()); }
  std::string print() const { return {}; }
  bool operator==(const Gather&) const = default;
};

}  // namespace tsrun::prim

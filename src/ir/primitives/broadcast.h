#pragma once

#include "ir/rules.h"

namespace tsrun::prim {

/// Stretches the input to `shape` by NumPy's rule.
struct Broadcast {
  static constexpr std::string_view name = "broadcast";

  Dims shape;

  Layout layout(const Dims& from) const {
    Layout layout = Layout::row_major(from);
    const std::size_t added = shape.size() - from.size();
    for (std::size_t axis = 0; axis < from.size(); ++axis) {
      if (from[axis] != shape[added + axis] || from[axis] == 1)
        layout.strides[axis] *= indicator(from[axis] > 1);
    }
    layout.strides.insert(layout.strides.begin(), added, 0);
    return layout;
  }

  ValueType infer(InputTypes in) const { return {in[0]->dtype, shape}; }
  Dims sizes() const { return {}; }
  Gradient gradient(const Backward& at) const { return sum_to(at.gradient, at.x().shape()); }
  Vmapped vmap(const Vmap& at) const {
    Dims aligned = at.inputs[0].value.shape();
    aligned.insert(aligned.begin() + 1, shape.size() + 1 - aligned.size(), 1);
    return at.result(broadcast_to(reshape(at.inputs[0].value, aligned), at.with_rows(shape)));
  }
  Cost cost(const Sized&) const { return {}; }
  std::string print() const { return {}; }
  bool operator==(const Broadcast&) const = default;
};

}  // namespace tsrun::prim

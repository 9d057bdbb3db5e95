#pragma once

#include "ir/rules.h"
#include "ir/windows.h"

namespace tsrun::prim {

/// A view of every window of its input. Convolution and pooling are built on it.
struct Unfold {
  static constexpr std::string_view name = "unfold";

  Sliding sliding;

  Layout layout(const Dims& from) const {
    const Dims strides = row_major_strides(from);
    Layout layout{0, {strides.front()}};
    for (const Ints& steps : {sliding.strides, sliding.dilations}) {
      for (std::size_t axis = 0; axis < steps.size(); ++axis)
        layout.strides.push_back(steps[axis] * strides[axis + 1]);
    }
    layout.strides.emplace_back(1);
    return layout;
  }

  ValueType infer(InputTypes in) const { return {in[0]->dtype, sliding.unfolded(in[0]->shape)}; }
  Dims sizes() const { return {}; }
  Gradient gradient(const Backward& at) const { return fold(at.gradient, sliding, at.x().shape()); }
  Vmapped vmap(const Vmap& at) const { return at.result(emit(at.builder, *this, at.all_merged())); }
  Cost cost(const Sized&) const { return {}; }
  std::string print() const { return cat(sliding); }
  bool operator==(const Unfold&) const = default;
};

}  // namespace tsrun::prim

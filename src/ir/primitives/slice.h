#pragma once

#include "ir/rules.h"

namespace tsrun::prim {

/// The elements in a window of the input.
struct Slice {
  static constexpr std::string_view name = "slice";

  Window window;

  Layout layout(const Dims& from) const { return layout_of(window, from); }

  ValueType infer(InputTypes in) const { return {in[0]->dtype, window.size}; }
  Dims sizes() const { return window.start; }
  Gradient gradient(const Backward& at) const {
    Flow flow(at.gradient);
    flow.window = window;
    return flow;
  }
  Vmapped vmap(const Vmap& at) const {
    return at.result(emit(at.builder, Slice{at.with_rows(window)}, at.values()));
  }
  Cost cost(const Sized&) const { return {}; }
  std::string print() const { return cat(window); }
  bool operator==(const Slice&) const = default;
};

}  // namespace tsrun::prim

#pragma once

#include "ir/rules.h"

namespace tsrun::prim {

/// Writes each input into its window of the result, in order; together they cover it. This is
/// concatenation, padding, and the reverse of a slice. The first may be a background that the
/// others hide. Those never overlap.
struct Assemble {
  static constexpr std::string_view name = "assemble";

  Dims shape;
  std::vector<Window> windows;

  ValueType infer(InputTypes in) const { return {in[0]->dtype, shape}; }
  Dims sizes() const {
    Dims starts;
    for (const Window& window : windows)
      starts.insert(starts.end(), window.start.begin(), window.start.end());
    return starts;
  }
  Gradient gradient(const Backward& at) const {
    if (windows[at.input] != Window::whole(shape)) return slice(at.gradient, windows[at.input]);
    std::vector<Value> pieces = {at.gradient};
    const std::vector<Window> rest(windows.begin() + at.input, windows.end());
    for (const Window& later : std::span(rest).subspan(1))
      pieces.push_back(zeros(at.gradient.builder(), {at.gradient.dtype(), later.size}));
    return assemble(shape, pieces, rest);
  }
  Vmapped vmap(const Vmap& at) const {
    Assemble batched{at.with_rows(shape), {}};
    for (const Window& window : windows) batched.windows.push_back(at.with_rows(window));
    return at.result(emit(at.builder, std::move(batched), at.all_lifted()));
  }
  Cost cost(const Sized& at) const { return Cost::of_moving(at.count()); }
  std::string print() const {
    std::vector<std::string> texts;
    for (const Window& window : windows) texts.push_back(cat(window));
    return join(texts, "; ");
  }
  bool operator==(const Assemble&) const = default;
};

}  // namespace tsrun::prim

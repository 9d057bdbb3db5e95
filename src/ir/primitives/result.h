#pragma once

#include "ir/rules.h"

namespace tsrun::prim {

/// What a Loop made of that output of its body: the last value, or the stack. Or else a token: the
/// body's effects run only if this is needed.
struct Result {
  static constexpr std::string_view name = "result";

  std::optional<std::size_t> output;
  ValueType type;

  ValueType infer(InputTypes) const { return type; }
  Dims sizes() const { return {}; }
  Gradient gradient(const Backward& at) const {
    Flow flow(at.gradient);
    flow.output = *output;
    return flow;
  }
  Vmapped vmap(const Vmap& at) const;
  Cost cost(const Sized&) const { return {}; }
  std::string print() const { return output ? cat(*output) : "token"; }
  bool operator==(const Result&) const = default;
};

}  // namespace tsrun::prim

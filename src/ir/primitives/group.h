#pragma once

#include "ir/rules.h"

namespace tsrun::prim {

/// A token: it has no meaningful value, and to need it is to need all its inputs. If it
/// `is_conditional`, the first is a bool scalar, and the others are needed only if that is true.
struct Group {
  static constexpr std::string_view name = "group";

  bool is_conditional = false;

  ValueType infer(InputTypes) const { return {DType::Bool, {}}; }
  Dims sizes() const { return {}; }
  Gradient gradient(const Backward&) const { return {}; }
  Vmapped vmap(const Vmap& at) const {
    // What any row needs is run for all. At worst that fails for a row that did not need it.
    std::vector<Value> inputs = at.values();
    if (is_conditional && at.inputs[0].has_rows) inputs[0] = reduce(Reduction::Max, inputs[0], {0});
    return Batched{emit(at.builder, *this, inputs), false};
  }
  Cost cost(const Sized&) const { return {}; }
  std::string print() const { return is_conditional ? "if" : ""; }
  bool operator==(const Group&) const = default;
};

}  // namespace tsrun::prim

#pragma once

#include "ir/rules.h"

namespace tsrun::prim {

/// A token. It tests what lowering has assumed of sizes that only the run can tell.
struct Check {
  static constexpr std::string_view name = "check";

  Condition condition;

  ValueType infer(InputTypes) const { return {DType::Bool, {}}; }
  Dims sizes() const { return {condition.value}; }
  Gradient gradient(const Backward&) const { return {}; }
  Vmapped vmap(const Vmap&) const { return {}; }
  Cost cost(const Sized&) const { return {}; }
  std::string print() const { return cat(condition); }
  bool operator==(const Check&) const = default;
};

}  // namespace tsrun::prim

#pragma once

#include "frontend/inspection.h"
#include "ops/op_context.h"

namespace tsrun {

/// Adds the effects that serve an Inspection, at one place in a graph. As effects they run in the
/// branch that is taken, once in each trip of a loop, and leave the rest free to be optimised.
class Taps {
 public:
  using Inputs = std::vector<std::pair<std::string, Datum>>;

  Taps(const Inspection& inspection, Builder& builder, OpContext& context)
      : inspection_(inspection), builder_(builder), context_(context) {}

  /// Of several results, each is NAME:N.
  void watch(const std::string& name, const Span& span, const Datum& datum);

  /// `finding` lacks its tensors. The test runs on the device, and they come to the host only if it
  /// fails. With `is_live`, it runs only if that is true.
  void check(const NonFinite& finding, const Datum& datum, const Inputs& inputs = {},
             std::optional<Value> is_live = {});

 private:
  std::optional<Value> floats_in(const Datum& datum);
  Value has_new_infinity(NonFinite::Source source, Value value, const Inputs& inputs);
  Value report(NonFinite finding, Value value, const Inputs& inputs);

  const Inspection& inspection_;
  Builder& builder_;
  OpContext& context_;
};

}  // namespace tsrun

#pragma once

#include "ops/call.h"

namespace tsrun {

/// `datum` as the bool scalar that decides a branch or a loop.
Value as_predicate(Builder& builder, const Datum& datum);

/// A token that needs `token` only if `flag` is true.
inline Value only_if(Value flag, Value token) {
  return flag.builder().emit(prim::Group{true}, {flag, token});
}

/// Fails when it runs, if `flag` is true.
void fail_if(OpContext& context, Value flag, const std::string& message, Effects& effects);

}  // namespace tsrun

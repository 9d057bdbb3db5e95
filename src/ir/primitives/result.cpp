#include "ir/primitives/result.h"

#include "ir/builder.h"

namespace tsrun::prim {

Vmapped Result::vmap(const Vmap& at) const {
  const Value made = at.inputs[0].value;
  const Loop loop = *at.builder.program()[made.id()].as<Loop>();
  // A stack has the trips first.
  const std::int64_t axis = output && *output >= loop.carried ? 1 : 0;
  if (!output || (*loop.body)[loop.body->outputs[*output]].type.rank() == type.rank() - axis)
    return Batched{at.builder.emit(*this, {made}), false};
  Result batched = *this;
  batched.type.shape.insert(batched.type.shape.begin() + axis, at.rows);
  return at.result_along(at.builder.emit(std::move(batched), {made}), axis);
}

}  // namespace tsrun::prim

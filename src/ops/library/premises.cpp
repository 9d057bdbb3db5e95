// Ops that test what is known while lowering, and leave nothing to run.

#include "ops/call.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

using namespace params;

Datum ensure_shape(Call& call) {
  const Value x = call.tensor("x");
  const Dims wanted = call.dims("shape");
  if (x.rank() != std::ssize(wanted))
    throw Error("a tensor of rank ", wanted.size(), " is needed, not the shape ", x.shape());
  Dims shape = x.shape();
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    if (!call.builder().expect(wanted[axis] >= 0)) continue;
    if (!call.builder().require(equals(wanted[axis], x.size(axis)))) {
      throw Error("the shape ", wanted, " is needed, not ", x.shape(), ": sizes ", wanted[axis],
                  " and ", x.size(axis), " differ")
          .as_misfit();
    }
    if (wanted[axis].is_fixed()) shape[axis] = wanted[axis];
  }
  return reinterpret(x, shape);
}

Datum is_variable_initialized(Call& call) {
  OpContext& context = call.context();
  return call.builder().constant(
      Tensor::scalar(context.state().is_set(call.variable("variable"), context.effects())));
}

}  // namespace

void add_premise_ops(Registry& ops) {
  ops.add({.name = "ensure_shape",
           .doc = "Gives x, and fails unless it has that shape. A size of -1 matches any size.",
           .params = {tensor("x"), integers("shape")},
           .lower = ensure_shape},
          {"ensure_shape([[1, 2], [3, 4]], [-1, 2])", "[[1, 2], [3, 4]]"});
  ops.add({.name = "is_variable_initialized",
           .doc = "Whether a variable has a value. One that is declared with `unset`, as those of "
                  "imported graphs may be, has none until it is assigned or restored.",
           .params = {variable("variable")},
           .lower = is_variable_initialized},
          {"[is_variable_initialized(a), is_variable_initialized(b)]", "[true, false]",
           "variables:\n"
           "  a: 1.0\n"
           "  b: {init: 1.0, unset: true}"});
}

}  // namespace tsrun

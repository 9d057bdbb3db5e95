#pragma once

#include <variant>

#include "ir/primitives/accumulate.h"
#include "ir/primitives/assemble.h"
#include "ir/primitives/bind.h"
#include "ir/primitives/broadcast.h"
#include "ir/primitives/check.h"
#include "ir/primitives/choose.h"
#include "ir/primitives/constant.h"
#include "ir/primitives/fold.h"
#include "ir/primitives/gather.h"
#include "ir/primitives/group.h"
#include "ir/primitives/host.h"
#include "ir/primitives/input.h"
#include "ir/primitives/iota.h"
#include "ir/primitives/loop.h"
#include "ir/primitives/map.h"
#include "ir/primitives/mark.h"
#include "ir/primitives/matmul.h"
#include "ir/primitives/placeholder.h"
#include "ir/primitives/reduce.h"
#include "ir/primitives/reshape.h"
#include "ir/primitives/result.h"
#include "ir/primitives/scatter.h"
#include "ir/primitives/size.h"
#include "ir/primitives/slice.h"
#include "ir/primitives/sort.h"
#include "ir/primitives/transpose.h"
#include "ir/primitives/trees.h"
#include "ir/primitives/unfold.h"

namespace tsrun {

/// Only a type with all its rules can be among the primitives.
template <HasRules... Primitives>
using OneOf = std::variant<Primitives...>;

/// The few operations that every op is lowered to. None has a result that is empty at all sizes:
/// the Builder makes that a constant.
using Primitive =
    OneOf<prim::Input, prim::Placeholder, prim::Mark, prim::Constant, prim::Size, prim::Bind,
          prim::Check, prim::Iota, prim::Map, prim::Reshape, prim::Transpose, prim::Broadcast,
          prim::Slice, prim::Assemble, prim::Gather, prim::Scatter, prim::Unfold, prim::Fold,
          prim::Accumulate, prim::Sort, prim::Trees, prim::Reduce, prim::MatMul, prim::Choose,
          prim::Group, prim::Host, prim::Loop, prim::Result>;

/// Lets std::visit take a list of lambdas.
template <class... Lambdas>
struct Overloaded : Lambdas... {
  using Lambdas::operator()...;
};
template <class... Lambdas>
Overloaded(Lambdas...) -> Overloaded<Lambdas...>;

}  // namespace tsrun

#pragma once

#include "ir/algebra.h"

namespace tsrun::composite {

/// The operands of a composite, in the order that it states. Some may be absent.
using Inputs = std::vector<std::optional<Value>>;

}  // namespace tsrun::composite

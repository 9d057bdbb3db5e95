#pragma once

#include "ir/program.h"

namespace tsrun {

/// Lets each loop carry a value that it appends to with the growing axis outermost, as a cache of
/// keys [batch, heads, tokens, size] with the tokens first. What the value held then keeps its
/// place in memory, so a trip writes only what is new.
Program append_in_place(Program program);

}  // namespace tsrun

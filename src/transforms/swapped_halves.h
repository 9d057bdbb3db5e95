#pragma once

#include "ir/program.h"

namespace tsrun {

/// Rotary positions swap the halves of each row, as in concat(-x[32:], x[:32]). A concatenation
/// takes a kernel for each piece, and its result is stored. This makes it a selection, which fuses
/// with its users.
Program select_swapped_halves(Program program);

}  // namespace tsrun

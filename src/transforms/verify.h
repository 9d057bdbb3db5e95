#pragma once

#include "ir/program.h"

namespace tsrun {

/// Throws a logic_error, which names the instruction, if a live one breaks what primitives and
/// kernels take for granted. `stage` says which pass made the program.
void verify(const Program& program, std::string_view stage);

}  // namespace tsrun

#pragma once

#include "ir/program.h"

namespace tsrun {

/// Runs the passes that come between lowering and fusion. Those that only serve fusion need
/// `fuses`.  Running them twice changes
/// nothing more.
Program run_passes(Program program, bool fuses, bool verifies);

}  // namespace tsrun

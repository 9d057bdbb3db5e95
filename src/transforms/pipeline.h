#pragma once

#include "ir/program.h"

namespace tsrun {

/// Runs the passes that come between lowering and fusion. Those that only serve fusion need
/// `fuses`. `is_on_host` is empty, or has an entry for each origin. Running them twice changes
/// nothing more.
Program run_passes(Program program, const std::vector<bool>& is_on_host, bool fuses, bool verifies);

}  // namespace tsrun

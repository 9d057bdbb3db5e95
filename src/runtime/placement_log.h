#pragma once

#include "runtime/plan.h"

namespace tsrun {

/// `NAME : DEVICE` for each node, with the reason if that is not the device it asked for; then a
/// line for each transfer.
std::string placement_log(const Plan& plan);

}  // namespace tsrun

#pragma once

#include "runtime/plan.h"

// What a plan costs, in measures that do not depend on timing.

namespace tsrun {

/// Those that a run may launch. One in a loop counts once.
std::int64_t count_kernels(const Plan& plan);

/// The bytes that it holds while it runs, on all devices, apart from the feeds, constants and
/// variables that it is given.
std::size_t planned_memory(const Plan& plan);

}  // namespace tsrun

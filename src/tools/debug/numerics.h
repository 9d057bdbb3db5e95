#pragma once

#include "core/error.h"
#include "frontend/inspection.h"

namespace tsrun {

/// What --check-numerics says. The plan adds the name of the node.
Error explain(const NonFinite& finding);

}  // namespace tsrun

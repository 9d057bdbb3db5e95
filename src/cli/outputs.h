#pragma once

#include "cli/options.h"

namespace tsrun::cli {

/// Throws for each file that an option could not write or may not replace, before any work is lost.
void reserve_outputs(const Options& options);

}  // namespace tsrun::cli

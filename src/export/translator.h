#pragma once

#include "export/target.h"
#include "export/trials.h"

namespace tsrun::exporting {

/// Adds the inputs, the steps and the outputs of the programs to the target's Net.
void translate(const Trials& trials, Target& target);

}  // namespace tsrun::exporting

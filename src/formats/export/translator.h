#pragma once

#include "formats/export/target.h"
#include "formats/export/trials.h"

namespace tsrun::exporting {

/// Adds the inputs, the steps and the outputs of the programs to the target's Net.
void translate(const Trials& trials, Target& target);

}  // namespace tsrun::exporting

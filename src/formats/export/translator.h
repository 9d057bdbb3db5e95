#pragma once

#include "formats/export/formula.h"
#include "formats/export/target.h"

namespace tsrun::exporting {

/// Adds the inputs, the steps and the outputs of a formula to the target's Net.
void translate(const Formula& formula, Target& target);

}  // namespace tsrun::exporting

#pragma once

#include "ir/program.h"

namespace tsrun {

/// Notes the softmaxes, norms and attentions that a program without marks spells out. It changes no
/// instruction, and leaves the bodies of loops to their own turn.
Program find_composites(Program program);

}  // namespace tsrun

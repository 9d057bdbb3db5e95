#pragma once

#include "ir/program.h"

namespace tsrun {

/// Convolutions and poolings work with the channels last, and a model that has them first is
/// transposed round each. This moves the transposes past the elementwise ops, slices and
/// concatenations in between, until they meet and cancel. No value changes.
Program keep_channels_last(Program program);

}  // namespace tsrun

#pragma once

#include "ir/program.h"

namespace tsrun {

/// A convolution whose edges are sliced off is made with less padding instead. The gradient of a
/// padded convolution's input is such a one: at 7 x 7, it would compute 9 x 9.
Program crop_convolutions(Program program);

}  // namespace tsrun

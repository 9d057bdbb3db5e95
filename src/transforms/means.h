#pragma once

#include "ir/program.h"

namespace tsrun {

/// The sum of finite floats can overflow where their mean does not. Where a sum is divided by its
/// count, this scales the terms and the count down by one power of two, which changes no rounding.
Program scale_means(Program program);

}  // namespace tsrun

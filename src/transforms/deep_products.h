#pragma once

#include "ir/program.h"

namespace tsrun {

/// The gradient of a small weight is a sum over very many rows, which would keep few threads busy.
/// This cuts such a product into a batch of shallower ones, and adds those up.
Program split_deep_products(Program program);

}  // namespace tsrun

#pragma once

#include "formats/export/arrays.h"
#include "formats/export/trials.h"

namespace tsrun::exporting {

/// For each value, whether to write its elements: it is the same at all sizes and for all inputs,
/// and not much larger than the constants that it is made of.
std::vector<bool> find_foldable(const Trials& trials);

/// Computes a constant that differs between the trials, such as a shape or the count in a mean.
/// The result broadcasts to its shape.
Array varying_constant(const Trials& trials, ValueId id, Target& target, SizeFormulas& sizes);

}  // namespace tsrun::exporting

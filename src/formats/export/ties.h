#pragma once

#include <functional>
#include <vector>

#include "core/shape.h"

// A file does not say which of its unnamed dimensions must be equal. An export takes for equal only
// those that the model needs to be: it would be silently wrong wherever the others differ.

namespace tsrun::exporting {

/// For each unnamed dimension, a number that it shares with those of the same size.
using Ties = Ints;

/// Splits the groups of `ties` for as long as the model `works`. False if one is left that is too
/// large to try all its splits.
bool loosen(Ties& ties, const std::function<bool(const Ties&)>& works);

}  // namespace tsrun::exporting

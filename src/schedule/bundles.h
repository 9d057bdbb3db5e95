#pragma once

#include <set>

#include "schedule/schedule.h"

namespace tsrun {

/// Brings small kernels that do not depend on each other together, as a decoder's queries, keys and
/// values, or the updates of an optimiser. A device may run such a bundle in one launch. Its
/// kernels are not lazy, their sizes are known before the run, and they write different elements.
/// If the first is a norm or a softmax, the products among the others may read it.
/// It then links the bundles: see chains.h.
void form_bundles(const Program& program, const std::set<const Symbol*>& late_symbols,
                  Schedule& schedule);

}  // namespace tsrun

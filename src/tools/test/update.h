#pragma once

#include <map>

#include "tools/test/cases.h"
#include "tools/test/gate.h"

namespace tsrun {

/// The results that a case is to expect, or for a gate its bounds.
struct Update {
  std::vector<NamedTensor> results;
  GateBounds bounds;
};
using Updates = std::map<std::size_t, Update>;  ///< By the index of the case.

/// Changes those expectations and nothing else in the file, and reads `suite` again. A case for
/// which that cannot be done is left as it is, and the reason is given.
std::map<std::size_t, Error> record_results(TestSuite& suite, const Updates& updates);

}  // namespace tsrun

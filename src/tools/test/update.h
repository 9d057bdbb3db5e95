#pragma once

#include <map>

#include "tools/test/cases.h"

namespace tsrun {

/// For some cases, by index: the results that they are to expect.
using Updates = std::map<std::size_t, std::vector<NamedTensor>>;

/// Changes those expectations and nothing else in the file, and reads `suite` again. A case for
/// which that cannot be done is left as it is, and the reason is given.
std::map<std::size_t, Error> record_results(TestSuite& suite, const Updates& updates);

}  // namespace tsrun

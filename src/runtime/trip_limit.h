#pragma once

#include <cstdint>

namespace tsrun {

/// A `while` fails after this many trips, unless it is 0. It is for runs on random feeds, for which
/// the model may never have been meant.
inline thread_local std::int64_t most_trips = 0;

}  // namespace tsrun

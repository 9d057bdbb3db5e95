#pragma once

#include "schedule/schedule.h"

namespace tsrun {

/// Lets temporaries of one device and phase share buffers when their lifetimes do not overlap.
/// They are separate buffers, not one arena, because a device may cap the size of an allocation.
void share_buffers(Schedule& schedule);

}  // namespace tsrun

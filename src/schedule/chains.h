#pragma once

#include "schedule/schedule.h"
#include "schedule/work.h"

namespace tsrun {

/// Links bundles of small kernels that follow each other, as those of a decoder's layer do. A
/// device whose work-groups can wait for each other may run such a chain in one launch.
/// `small_work` is empty for each kernel that cannot take part.
void form_chains(std::span<const std::optional<Work>> small_work, Schedule& schedule);

}  // namespace tsrun

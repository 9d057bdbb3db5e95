#pragma once

#include "formats/export/target.h"

namespace tsrun::exporting {

std::unique_ptr<Target> graphdef_target(Net& net);

}  // namespace tsrun::exporting

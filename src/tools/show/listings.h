#pragma once

#include "io/text/json_writer.h"
#include "runtime/plan.h"
#include "tools/show/overview.h"

// What `tsrun show` prints.

namespace tsrun {

std::string summary_text(const Overview& overview);
std::string nodes_text(const Overview& overview);
/// The summary and the nodes.
JsonObject json_of(const Overview& overview);

/// The kernels and transfers in order, and then those of each loop's body.
std::string plan_text(const Plan& plan);
std::vector<JsonObject> plan_json(const Plan& plan);

/// The programs of its OpenCL devices. Empty if it uses none.
std::string source_text(const Plan& outer, Context& context);

}  // namespace tsrun

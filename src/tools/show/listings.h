#pragma once

#include "io/tensors/archive.h"
#include "io/text/json_writer.h"
#include "io/text/repeats.h"
#include "runtime/plan.h"
#include "tools/show/overview.h"

// What `tsrun show` prints.

namespace tsrun {

/// Only a type with long formulas or many results is cut short.
std::string type_within(const std::string& type, Room room);

/// Of a table with a line for each repeat. Its column "count" goes if nothing repeats.
std::string folded_text(Table table, const std::vector<Repeat>& repeats, Room room,
                        const std::vector<std::string>& expendable = {});

std::string summary_text(const Overview& overview, Room room);
std::string nodes_text(const Overview& overview, Room room);
/// The summary and the nodes.
JsonObject json_of(const Overview& overview);

/// The kernels and transfers in order, and then those of each loop's body.
std::string plan_text(const Plan& plan, Room room);
std::vector<JsonObject> plan_json(const Plan& plan);

/// The totals, and each key with its type and size.
std::string archive_text(const std::string& name, const std::vector<ArchiveMember>& members,
                         Room room);
JsonObject archive_json(const std::string& name, const std::vector<ArchiveMember>& members);

/// The programs of its OpenCL devices. Empty if it uses none.
std::string source_text(const Plan& outer, Context& context);

}  // namespace tsrun

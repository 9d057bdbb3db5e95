#pragma once

#include "formats/export/export.h"

namespace tsrun {

Exported to_graphdef_text(const Graph& graph, const ExportOptions& options);

}  // namespace tsrun

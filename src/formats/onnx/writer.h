#pragma once

#include "formats/export/export.h"

namespace tsrun {

/// A binary ModelProto of opset 18.
Exported to_onnx(const Graph& graph, const ExportOptions& options);

}  // namespace tsrun

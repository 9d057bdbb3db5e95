#pragma once

#include "frontend/input_shapes.h"
#include "runtime/session.h"

// Writes an inference model for other runtimes. It is the lowered primitives that are written, so
// no op needs a translation of its own.

namespace tsrun {

struct ExportOptions {
  std::vector<Fetch> fetches;  ///< If empty, the model's outputs.
  DimensionSizes dimensions;   ///< These are fixed in the result, and the others stay open.
};

/// Gives fed inputs the rank, and the sizes without a name, of their feeds. Gives the names of
/// those that changed.
std::vector<std::string> take_shapes(Graph& graph, const std::vector<Feed>& feeds);

/// A binary ModelProto of opset 18.
std::string to_onnx(const Graph& graph, const ExportOptions& options);

std::string to_graphdef_text(const Graph& graph, const ExportOptions& options);

}  // namespace tsrun

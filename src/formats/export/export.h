#pragma once

#include "frontend/input_shapes.h"
#include "runtime/feeds.h"
#include "runtime/fetches.h"

// Writes an inference model for other runtimes. It is the lowered primitives and composites that
// are written, so no op needs a translation of its own. Each format's writer is beside its reader.

namespace tsrun {

struct ExportOptions {
  std::vector<Fetch> fetches;  ///< If empty, the model's outputs.
  DimensionSizes dimensions;   ///< These are fixed in the result, and the others stay open.
};

struct Exported {
  std::string bytes;
  std::vector<std::string> warnings;  ///< What the model has and the result lacks.
};

/// Gives fed inputs the rank, and the sizes without a name, of their feeds. Gives the names of
/// those that changed.
std::vector<std::string> take_shapes(Graph& graph, const std::vector<Feed>& feeds);

namespace exporting {

class Net;
class Target;

struct Format {
  std::unique_ptr<Target> (*make_target)(Net&);  ///< It chooses the ops.
  std::string (*write)(const Net&);
};

Exported export_as(const Format& format, const Graph& graph, const ExportOptions& options);

}  // namespace exporting
}  // namespace tsrun

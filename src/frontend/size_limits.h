#pragma once

#include "core/abort.h"
#include "frontend/graph.h"

namespace tsrun {

/// With each call, and each trip of an unrolled loop, counted in full.
inline constexpr std::int64_t most_nodes = 5'000'000;

/// How many primitives a graph may lower to. They can only be counted as they are made, so the
/// limit grows with the nodes that are written: a short file is then refused soon.
inline std::int32_t most_primitives(const Graph& graph) { return 2'000'000 + 10 * graph.size(); }

Abort too_many_nodes(const Span& span);

/// Throws an Abort if calls are nested too deeply, or come to too many nodes. A few lines can call
/// their way to any number, so this counts them without making them.
void check_calls(const Graph& graph);

}  // namespace tsrun

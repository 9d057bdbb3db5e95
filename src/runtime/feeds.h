#pragma once

#include "formats/tensors/tensor_files.h"
#include "graph/input_shapes.h"

namespace tsrun {

/// A value for a node, by name. Of two for one node the later counts.
using Feed = NamedLiteral;

/// The port that a feed names. Throws, listing the model's inputs, if there is none.
Port port_of_feed(const Graph& graph, const Feed& feed);

/// Seeded values for the inputs that have neither a feed nor a default: floats from the standard
/// normal distribution, and 0 or 1 for integers and bools, which is a valid index almost anywhere.
/// A dimension takes its size from `sizes`, else from the feeds, else is 1.
std::vector<Feed> random_feeds(const Graph& graph, const std::vector<Feed>& given,
                               DimensionSizes sizes, std::uint64_t seed);

}  // namespace tsrun

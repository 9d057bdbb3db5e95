#pragma once

#include <random>

#include "frontend/input_shapes.h"
#include "io/tensors/tensor_files.h"

namespace tsrun {

/// A value for a node, by name. Of two for one node the later counts.
using Feed = NamedLiteral;

/// The port that a feed names. Throws, listing the model's inputs, if there is none.
Port port_of_feed(const Graph& graph, const Feed& feed);

/// The inputs that need random values: those without a feed or a default, and those whose default
/// would defeat one of the `sizes`. Adds the sizes that the feeds bind.
std::vector<NodeId> find_unfed_inputs(const Graph& graph, const std::vector<Feed>& given,
                                      DimensionSizes& sizes);

/// The standard fixes the engine's stream but not that of its distributions, so they are not used.
std::mt19937_64 engine_for(const std::string& name, std::uint64_t seed);

/// Of float32.
Tensor standard_normal(const Shape& shape, std::mt19937_64& engine);

/// Seeded values for the inputs that have neither a feed nor a default: floats from the standard
/// normal distribution, and 0 or 1 for integers and bools, which is a valid index almost anywhere.
/// A dimension takes its size from `sizes`, else from the feeds, else is 1.
std::vector<Feed> random_feeds(const Graph& graph, const std::vector<Feed>& given,
                               DimensionSizes sizes, std::uint64_t seed);

}  // namespace tsrun

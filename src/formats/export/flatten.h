#pragma once

#include "formats/export/export.h"

// Lowering a model, for one set of sizes, to a program that is nothing but a formula.

namespace tsrun::exporting {

struct Flat {
  Program program;  ///< Without dead code, effects, marks or loops.
  std::vector<std::string> outputs;
  std::vector<std::size_t> needed_feeds;  ///< Also those of which only the shape counts.
};

Flat lower_flat(const Graph& graph, const std::vector<FeedType>& feeds,
                const std::vector<Fetch>& fetches);

/// The default of an input, if that is a constant.
std::optional<Tensor> default_of(const Graph& graph, NodeId input);

/// The elements of values that depend on no input.
std::vector<Tensor> compute(const Program& program, const std::vector<ValueId>& values);

/// "cannot export 'NODE': CAUSE", at its place.
Error refusal(const Origin& origin, std::string_view cause);

}  // namespace tsrun::exporting

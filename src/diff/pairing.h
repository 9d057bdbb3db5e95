#pragma once

#include "runtime/feeds.h"

// Which inputs and outputs of two models stand for one another.

namespace tsrun {

/// Gives the candidate the reference's feeds. An input that it lacks by name goes to its own input
/// in that position, if the reference lacks that one.
std::vector<Feed> translate_feeds(const std::vector<Feed>& feeds, const Graph& from,
                                  const Graph& to);

/// The name in `to` for a node of `from`: the same, or else that of the output in the same
/// position, if `from` lacks that one. Empty if there is none.
std::string pair_fetch(const std::string& name, const Graph& from, const Graph& to);

/// The same for one of the outputs, which takes a new output before an inner node of its name.
std::string pair_output(const std::string& name, const Graph& from, const Graph& to);

/// Whether the model could list that node as an output, and does not.
bool is_inner_node(const Graph& graph, const std::string& name);

}  // namespace tsrun

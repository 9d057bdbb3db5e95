#pragma once

#include <unordered_map>
#include <unordered_set>

#include "runtime/feeds.h"

// Which inputs and outputs of two models stand for one another.

namespace tsrun {

/// Gives the candidate the reference's feeds. An input that it lacks by name goes to its own input
/// in that position, if the reference lacks that one.
std::vector<Feed> translate_feeds(const std::vector<Feed>& feeds, const Graph& from,
                                  const Graph& to);

/// The input of `to` that stands for one of `from`. Null if there is none.
const Node::Input* paired_input(const std::string& name, const Graph& from, const Graph& to);

/// Finds the names in one model for the results of another.
class OutputPairs {
 public:
  OutputPairs(const Graph& from, const Graph& to);

  /// The same name, or else that of the output in the same position, if `from` lacks that one.
  /// Empty if there is none.
  std::string for_fetch(const std::string& name) const;
  /// The same for one of the outputs, which takes a new output before an inner node of its name.
  std::string for_output(const std::string& name) const;
  /// Whether `to` could list that node as an output, and does not.
  bool is_inner_node(const std::string& name) const;

 private:
  std::string by_position(const std::string& name) const;

  const Graph& from_;
  const Graph& to_;
  std::unordered_map<std::string, std::size_t> positions_;  ///< Among the outputs of `from`.
  std::unordered_set<NodeId> output_nodes_;                 ///< Of `to`.
};

}  // namespace tsrun

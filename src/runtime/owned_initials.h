#pragma once

#include "frontend/check.h"
#include "runtime/variables.h"

namespace tsrun {

/// The first values of the variables that functions own. They may depend on the shapes of a call's
/// arguments, so all such calls are lowered, once, as a check lowers them: without running them,
/// in both modes of `training`, and with symbols for the inputs that are not fed.
class OwnedInitials {
 public:
  /// Of the `feeds`, those with a literal count as known. If the session `is_restored`, its
  /// checkpoint may make up for inputs that are not fed.
  OwnedInitials(const Graph& graph, const std::vector<FeedType>& feeds, std::int64_t seed,
                HostEvaluator evaluate, bool is_restored);

  /// Empty if no call reaches it, or if only the checkpoint can tell its shape.
  std::optional<VariableStore::Initial> of(const Variable& variable);

 private:
  void throw_problems_of(NodeId owner) const;

  const Graph& graph_;
  HostEvaluator evaluate_;
  bool is_restored_;
  Builder builder_;
  Lowering lowering_;
  std::map<std::string, Value> values_;
  std::set<NodeId> failed_owners_;
};

}  // namespace tsrun

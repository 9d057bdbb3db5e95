#pragma once

#include "frontend/check.h"
#include "runtime/variables.h"

namespace tsrun {

/// The first values of the variables that functions own. Those depend on the shapes of a call's
/// arguments, and to lower the model anew for each would take long. So all such calls are lowered
/// once, as a check lowers them: in both modes of `training`, and with symbols for what is not fed.
class OwnedInitials {
 public:
  OwnedInitials(const Graph& graph, const std::vector<FeedType>& feeds, std::int64_t seed,
                HostEvaluator evaluate);

  /// Whether its call has been lowered in full, and has not come to it.
  bool is_unused(const Variable& variable) const;
  /// Empty if that needs the elements of a feed, or more feeds.
  std::optional<VariableStore::Initial> of(const Variable& variable);

 private:
  HostEvaluator evaluate_;

  Builder builder_;
  Lowering lowering_;
  std::map<std::string, Value> values_;
  std::set<NodeId> failed_owners_;
};

}  // namespace tsrun

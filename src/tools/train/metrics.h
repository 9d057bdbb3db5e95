#pragma once

#include "runtime/session.h"

// Choosing what a training reports. The loss, if there is one, always comes first.

namespace tsrun {

/// Throws for a metric that would train on held-out data, if that `is_evaluated`.
std::vector<Fetch> named_metrics(const Graph& graph, const std::optional<std::string>& loss,
                                 const std::vector<std::string>& names, bool is_evaluated);

/// Those of the model's outputs that are single numbers with these feeds.
std::vector<Fetch> default_metrics(const Graph& graph, const std::optional<std::string>& loss,
                                   Session& session, const std::vector<Feed>& feeds,
                                   Context& context);

}  // namespace tsrun

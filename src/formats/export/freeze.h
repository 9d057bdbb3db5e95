#pragma once

#include <map>

#include "frontend/graph.h"

namespace tsrun {

using VariableValues = std::map<std::string, Tensor>;

/// Makes each variable a constant. Throws if `outputs` always need one that has no value, or always
/// change one.
void freeze(Graph& graph, const VariableValues& values, const std::vector<Port>& outputs);

/// Makes the values the variables' initial ones.
void start_from(Graph& graph, const VariableValues& values);

}  // namespace tsrun

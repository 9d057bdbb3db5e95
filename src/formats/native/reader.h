#pragma once

#include "formats/model.h"
#include "io/tensors/tensor_files.h"

namespace tsrun {

/// tsrun's own format, as JSON or YAML.
Model read_native_model(const Doc& doc);

/// A model whose one node, `result`, is an expression over `inputs`.
Model read_expression_model(const SourcePtr& expression, const std::vector<NamedLiteral>& inputs);

/// Adds an expression over the nodes of `graph`, under a name of its own. Gives that name.
std::string add_expression(Graph& graph, const Doc& expression);

}  // namespace tsrun

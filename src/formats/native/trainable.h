#pragma once

#include "frontend/graph.h"
#include "io/document/document.h"

namespace tsrun {

/// Turns the weights of a model that is about to be imported as `name` into variables. `choice` is
/// the import's `trainable`: true, false or patterns. An ONNX weight that is also an input is taken
/// out of `inputs`.
void make_trainable(Graph& guest, const std::string& name, const Doc& choice,
                    std::vector<NodeId>& inputs, const std::vector<Port>& outputs);

}  // namespace tsrun

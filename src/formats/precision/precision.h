#pragma once

#include "formats/export/export.h"

namespace tsrun {

/// What `convert` is to store the weights as.
struct WeightStorage {
  DType dtype;  ///< Int8 or Int4 to quantise them, or a float of 16 or 32 bits.
  bool may_round_activations = false;
  std::vector<std::string> excluded;  ///< Patterns of the nodes whose weights stay as they are.
};

/// Changes the weights of a graph without variables. Its inputs and outputs keep their types. False
/// if there was nothing to change.
bool change_precision(Graph& graph, const WeightStorage& precision, const ExportOptions& options);

/// A float tensor in another float dtype. Empty if a finite element would not stay so.
std::optional<Tensor> rounded_to(const Tensor& tensor, DType dtype);

}  // namespace tsrun

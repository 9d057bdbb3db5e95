#pragma once

#include "core/tensor.h"
#include "io/document/document.h"

// How the gem writes values, in its checkpoints and in its models.

namespace tsrun::tensor_stream {

/// The value under a key that may be written as a Ruby symbol. Null if it is absent or null.
const Doc* field(const Doc& map, std::string_view name);
/// The text of a string, without the colon of a symbol.
std::string symbol(const Doc& doc, std::string_view what);

/// Elements as the gem packs them, in old models and in checkpoints.
Tensor unpack(std::string_view bytes, const TensorType& type);

}  // namespace tsrun::tensor_stream

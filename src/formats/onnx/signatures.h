#pragma once

#include "formats/onnx/node.h"

namespace tsrun::onnx {

/// That of onnx 1.24. A later one may give any op a new meaning.
inline constexpr std::int64_t newest_opset = 29;

/// Throws unless the node's opset has that op, with all of the node's attributes and as many
/// inputs. To ignore one would be to compute something else than the model's author meant.
void check_signature(std::string_view op, const OnnxNode::Facts& node);

}  // namespace tsrun::onnx

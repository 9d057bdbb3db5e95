#pragma once

#include "io/protobuf/message.h"

namespace tsrun::onnx {

/// Whether an input, a stored tensor or a named dtype of a ModelProto is a 16-bit float. Otherwise
/// no tensor can be one, and its formulas are kept free of the steps for those.
bool may_have_half_floats(const protobuf::Message& model);

}  // namespace tsrun::onnx

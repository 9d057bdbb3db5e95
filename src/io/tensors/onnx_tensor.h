#pragma once

#include <optional>

#include "core/tensor.h"
#include "io/protobuf/message.h"

namespace tsrun::onnx {

/// Throws an Error of the kind UnsupportedOp for one that tsrun lacks.
DType dtype_of_code(std::int64_t code);

/// A TensorProto. External data are looked for beside `model_path`, and never outside its folder.
Tensor read_tensor(const protobuf::Message& tensor, const std::string& model_path);
/// For elements of fewer than 8 bits: the uint8 vector that they are packed in, lowest first.
Tensor read_packed_bytes(const protobuf::Message& tensor, const std::string& model_path);
Tensor read_sparse_tensor(const protobuf::Message& sparse, const std::string& model_path);

/// Whether a file starts as a TensorProto does.
bool is_tensor(std::string_view bytes);

}  // namespace tsrun::onnx
